"""Pictures and crops for the classifiers."""
