"""What the classifiers share: preprocessing, decoding and scoring."""
