# As published: hand-made features, thinned by entropy, and weighted nearest neighbours.
base: fewshot
model:
  backbone: paper
  matching: neighbours
data:
  image_size: 32
