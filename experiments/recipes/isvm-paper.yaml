# As published: Inception v3 on denoised, equalised grey frames, with mean pooling.
base: isvm
model:
  backbone: inception_v3
  pooling: mean
  optimizer: sgd
  learning_rate: 1e-3
  backbone_rate: 1.0
  weight_decay: 1e-4
  schedule: constant
  svm_loss: modified_huber
  penalty: 10
data:
  image_size: 299
  keep_aspect: false
  batch_size: 32
  grey: true
  denoise: true
  equalise: true
  jitter: false
trainer:
  max_epochs: -1
  max_steps: 500
