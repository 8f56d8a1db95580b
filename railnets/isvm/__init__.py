"""Counting workers in a frame: network features, PCA and a linear SVM."""
