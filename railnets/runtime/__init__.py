"""Running a trained model on pictures and video."""
