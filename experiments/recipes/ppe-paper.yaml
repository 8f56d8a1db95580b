# As published: 64 first filters, squared error, a steady rate, and mirroring alone.
base: ppe
model:
  first_width: 64
  loss: squared
  learning_rate: 1e-3
  schedule: constant
data:
  keep_aspect: false
  balance: 0
  jitter: false
trainer:
  max_epochs: 100
