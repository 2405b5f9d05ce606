"""The models that a reviewer would ask to see beside ours, each tuned inside its training set."""
