"""HDTA: boxes round hazards and outlines of track and road, in one pass."""
