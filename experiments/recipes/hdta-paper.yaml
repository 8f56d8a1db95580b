# HDTA's published schedule: whole pictures at 640 px, 300 epochs, the rate cut tenfold after 243.
base: hdta
model:
  design: paper
  optimizer: adamw
  learning_rate: 3.84e-3
  schedule: step
data:
  image_size: 640
  tiles: false
trainer:
  max_epochs: 300
