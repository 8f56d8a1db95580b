"""A new check from a few crops of each class."""
