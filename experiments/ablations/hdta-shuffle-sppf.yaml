# The HDTA paper's ablation, on its own design: add the channel shuffle, and then SPPF.
base: hdta
model:
  design: paper
variants:
  scans alone: {model.shuffle: false, model.sppf: false}
  with shuffle: {model.sppf: false}
  with shuffle and SPPF: {}
