# Fit mgcv's varying-coefficient model to each CSV file (u, covariates, y).
# Usage: Rscript varying_coefficient.R REPEATS FILE...
# Writes FILE.coef, the intercept and coefficients at each row, and prints the
# median seconds of REPEATS fits.
suppressMessages(library(mgcv))
args <- commandArgs(trailingOnly = TRUE)

for (path in args[-1]) {
  data <- read.csv(path)
  covariates <- setdiff(names(data), c("u", "y"))
  formula <- reformulate(c("s(u)", sprintf("s(u, by = %s)", covariates)), "y")
  seconds <- numeric(as.integer(args[1]))
  for (i in seq_along(seconds)) {
    seconds[i] <- system.time(
      fit <- bam(formula, data = data, select = TRUE, discrete = TRUE)
    )[["elapsed"]]
  }
  data[covariates] <- 1
  terms <- predict(fit, data, type = "terms")
  terms[, 1] <- terms[, 1] + coef(fit)[["(Intercept)"]]
  write.csv(terms, paste0(path, ".coef"), row.names = FALSE)
  cat(median(seconds), "\n")
}
