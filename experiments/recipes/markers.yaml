# Neutral-section markers in whole frames. `--print_config` shows the defaults.
family: markers
trainer:
  max_epochs: 24
  check_val_every_n_epoch: 4
  gradient_clip_val: 10.0
