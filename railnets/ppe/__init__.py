"""Telling whether protective gear is worn, with a small CNN."""
