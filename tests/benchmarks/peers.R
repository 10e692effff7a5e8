# The ways to do each job in R: Rscript peers.R NAME FILE [CLUSTER]. Each prints θ for x1.
suppressMessages(library(data.table))
arguments <- commandArgs(trailingOnly = TRUE)
setDTthreads(0)
frame <- fread(arguments[2])
xs <- grep("^x", names(frame), value = TRUE)

theta <- switch(arguments[1],
  fixest = {
    groups <- paste(grep("^g", names(frame), value = TRUE), collapse = "+")
    model <- as.formula(paste("y ~", paste(xs, collapse = "+"), "|", groups))
    errors <- if (length(arguments) > 2) reformulate(arguments[3]) else "iid"
    coef(fixest::feols(model, frame, vcov = errors, nthreads = 0, notes = FALSE))["x1"]
  },
  ivreg = {
    model <- as.formula(paste("y ~", paste(xs[-(1:2)], collapse = "+"), "| x1 ~ x0"))
    coef(fixest::feols(model, frame, vcov = "iid", nthreads = 0, notes = FALSE))["fit_x1"]
  },
  data.table = {
    fits <- frame[, as.list(.lm.fit(cbind(1, x0, x1, x2, x3, x4), y)$coefficients), by = g0]
    fits[g0 == "L0"]$V3
  },
  glmnet = {
    fit <- glmnet::cv.glmnet(as.matrix(frame[, ..xs]), frame$y, nfolds = 5)
    coef(fit, s = "lambda.min")["x1", 1]
  }
)
cat(format(theta, digits = 15))
