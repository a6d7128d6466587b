# Rscript surface.R <job> <folder> <count>: as peers.R, for curves that act through a surface.
# A table's columns are y, one covariate, then the curve.
suppressMessages(library(mgcv))

as_data <- function(table) {
  X <- table[, -(1:2)]
  list(y = table[, 1], z = table[, 2], X = X, L = col(X) - 1)
}

# The effect of holding the curve at 41 values, against its median, with standard errors:
# by te's default basis of 5 x 5, then by one of 8 x 7.
te_bands <- function(table, family) {
  data <- as_data(table)
  ends <- quantile(data$X, c(0.01, 0.99))
  held <- matrix(c(seq(ends[1], ends[2], length = 41), median(data$X)), 42, ncol(data$X))
  do.call(cbind, lapply(list(c(5, 5), c(8, 7)), function(k) {
    fit <- gam(y ~ z + te(X, L, k = k), family, data, method = "REML")
    rows <- predict(fit, list(z = numeric(42), X = held, L = col(held) - 1), "lpmatrix")
    rows <- sweep(rows[1:41, ], 2, rows[42, ])
    cbind(rows %*% coef(fit), sqrt(rowSums(rows %*% vcov(fit) * rows)))
  }))
}

# The least seconds of pfr with af at its default size, and its standard errors.
time_af <- function(table, family) {
  suppressMessages(library(refund))
  data <- as_data(table)
  min(replicate(3, system.time(
    sqrt(diag(eval(bquote(pfr(y ~ z + af(X), data = data, family = .(family))))$Vp))
  )[["elapsed"]]))
}

jobs <- list(
  te_number = function(table) te_bands(table, "gaussian"),
  te_count = function(table) te_bands(table, "quasipoisson"),
  time_number = function(table) time_af(table, "gaussian"),
  time_count = function(table) time_af(table, "quasipoisson")
)

args <- commandArgs(trailingOnly = TRUE)
for (path in file.path(args[2], seq_len(as.integer(args[3])) - 1)) {
  numbers <- readBin(path, "double", file.size(path) / 8)
  result <- as.matrix(jobs[[args[1]]](matrix(numbers[-(1:2)], numbers[1])))
  writeBin(as.double(c(dim(result), result)), paste0(path, ".out"))
}
