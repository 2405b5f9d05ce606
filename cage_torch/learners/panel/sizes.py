"""The sizes of panels, for the learner and for the experiment, which must not load PyTorch."""

LARGEST_TRIED = 50  # when the size is left open, and in the report's curve
MOST_GENES = 500
CURVE = "panel_curve"  # in metrics.csv, the name of the panels of every size
