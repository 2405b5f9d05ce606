"""Problems to fits: batched logistic regression and PCA, on tensors."""
