# The elastic net that the guided model is measured against.
#
#   Rscript glmnet_reference.R MATRIX LABELS [FOLDS]
#
# MATRIX holds float64 values, gene after gene, and LABELS a class number a line. Alone, it prints the best
# of three times for one default cv.glmnet. FOLDS gives each sample's fold, separated by commas; then it
# prints the out-of-fold log-loss at lambda.min.

suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
y <- scan(arguments[2], quiet = TRUE)
x <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), nrow = length(y))
family <- if (max(y) > 1) "multinomial" else "binomial"
fit <- function(rows) suppressWarnings(cv.glmnet(x[rows, ], y[rows], family = family, alpha = 0.5))
set.seed(1)

if (length(arguments) == 2) {
  cat(min(replicate(3, system.time(fit(seq_along(y)))[["elapsed"]])))
} else {
  folds <- as.integer(strsplit(arguments[3], ",")[[1]])
  losses <- lapply(unique(folds), function(fold) {
    held <- folds == fold
    said <- matrix(predict(fit(!held), x[held, ], s = "lambda.min", type = "response"), sum(held))
    if (family == "binomial") said <- cbind(1 - said, said)
    -log(said[cbind(seq_len(sum(held)), y[held] + 1)])
  })
  cat(mean(unlist(losses)))
}
