# The CAGE workflow in plain R, independent of cage_torch: the reference for its tests and its benchmark.
#
#   Rscript cage_reference.R MATRIX LABELS N_TRAIN OUT
#
# MATRIX holds float64 values, gene after gene. LABELS has a 0 or 1 a line. The first N_TRAIN samples
# train and the rest validate. Prints the seconds taken, reading aside.

arguments <- commandArgs(TRUE)
y <- scan(arguments[2], quiet = TRUE)
x <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), nrow = length(y))
train <- seq_len(as.integer(arguments[3]))

fit <- function(features) suppressWarnings(glm.fit(cbind(1, features), y[train], family = binomial()))
loss <- function(logits, labels) -mean(plogis(logits * (2 * labels - 1), log.p = TRUE))
ranking <- function(features) order(apply(features[train, ], 2, function(feature) fit(feature)$deviance))

components <- function(scale) {
  pca <- prcomp(x[train, ], scale. = scale)
  predict(pca, x)[, pca$sdev > 1e-6 * pca$sdev[1]]
}

curve <- function(method, features, chosen) {
  do.call(rbind, lapply(1:50, function(m) {
    first <- features[, chosen[1:m], drop = FALSE]
    model <- fit(first[train, ])
    logits <- drop(cbind(1, first) %*% model$coefficients)
    data.frame(
      method = method, n_features = m, feature = chosen[m] - 1,
      train_log_loss = loss(logits[train], y[train]), log_loss = loss(logits[-train], y[-train]),
      separated = !model$converged || model$deviance < 1e-4
    )
  }))
}

seconds <- system.time({
  covariance <- components(FALSE)
  correlation <- components(TRUE)
  curves <- rbind(
    curve("ranked_genes", x, ranking(x)),
    curve("covariance_pcs", covariance, 1:50),
    curve("ranked_covariance_pcs", covariance, ranking(covariance)),
    curve("correlation_pcs", correlation, 1:50),
    curve("ranked_correlation_pcs", correlation, ranking(correlation))
  )
})[["elapsed"]]
write.csv(curves, arguments[4], row.names = FALSE, quote = FALSE)
cat(seconds)
