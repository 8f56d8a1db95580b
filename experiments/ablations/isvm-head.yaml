# The ISVM paper's main comparison: the network's own softmax against an SVM on its features.
base: isvm-paper
variants:
  softmax: {model.head: softmax}
  SVM: {model.variance: 1.0}
  PCA and SVM: {}
