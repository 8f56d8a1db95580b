# How many people a picture shows. `--print_config` shows the defaults.
family: isvm
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 6 # each validation fits the SVM afresh
  gradient_clip_val: 5.0
