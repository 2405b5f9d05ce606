"""Training sets to predictors."""
