# How many people a picture shows. `--print_config` shows the defaults.
family: isvm
trainer:
  max_epochs: 8
  check_val_every_n_epoch: 4 # each validation fits the SVM afresh
  gradient_clip_val: 5.0
