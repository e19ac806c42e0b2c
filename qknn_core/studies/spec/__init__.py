"""What a study measures: its file, models, baselines, splits and metrics."""
