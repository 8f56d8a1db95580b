# A new check from a few crops of each class. `--print_config` shows the defaults.
family: fewshot
trainer:
  max_epochs: 1
