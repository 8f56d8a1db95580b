# As published: Hough circles, HOG and a linear SVM, fitted in one go.
family: markers-paper
trainer:
  max_epochs: 1
