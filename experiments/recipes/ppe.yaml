# Whether protective gear is worn, from crops. `--print_config` shows the defaults.
family: ppe
trainer:
  max_epochs: 40
