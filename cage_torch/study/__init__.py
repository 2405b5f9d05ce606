"""A study takes a dataset, learners and a plan, and gives a result."""
