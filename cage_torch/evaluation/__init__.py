"""The one evaluation path: splits, metrics, intervals, baselines and nulls."""
