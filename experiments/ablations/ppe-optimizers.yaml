# The PPE paper's second ablation. Each optimiser gets a rate that suits it.
base: ppe-paper
variants:
  SGD: {model.optimizer: sgd, model.learning_rate: 0.1}
  momentum: {model.optimizer: momentum, model.learning_rate: 0.03}
  Adagrad: {model.optimizer: adagrad, model.learning_rate: 0.01}
  RMSprop: {model.optimizer: rmsprop, model.learning_rate: 0.001}
  Adam: {}
