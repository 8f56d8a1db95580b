# The PPE paper's first ablation: the width of the last convolution.
base: ppe-paper
variants:
  width 128: {model.last_width: 128}
  width 256: {model.last_width: 256}
  width 512: {model.last_width: 512}
