# HDTA's published schedule: whole pictures at 640 px, 300 epochs, the rate cut tenfold after 243.
base: hdta
model:
  design: paper
  optimizer: adamw
  learning_rate: 3.84e-3
  schedule: step
  region_weight: 1.5
data:
  image_size: 640
  tiles: false
  sideways: 0
trainer:
  max_epochs: 300
