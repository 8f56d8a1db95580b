"""What watches a training run: checkpoints, weight averaging, logs, plots and the report."""
