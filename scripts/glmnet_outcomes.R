# Print the CPU seconds of one default cv.glmnet (alpha 0.5) for survival or for a measurement.
#
#   Rscript glmnet_outcomes.R MATRIX OUTCOME
#
# MATRIX holds float64 values, gene after gene. OUTCOME has a line for each sample: a value, or a time and an event.

suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
y <- as.matrix(read.table(arguments[2]))
x <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), nrow = nrow(y))
family <- if (ncol(y) == 2) "cox" else "gaussian"
if (family == "cox") colnames(y) <- c("time", "status")
set.seed(1)
once <- function() sum(system.time(suppressWarnings(cv.glmnet(x, y, family = family, alpha = 0.5)))[1:2])
cat(min(replicate(if (family == "cox") 1 else 3, once())))
