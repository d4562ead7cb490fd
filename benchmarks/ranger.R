# ranger as a contender; it speaks the protocol of contender.py.
suppressMessages(library(ranger))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[2]
threads <- as.integer(arguments[3])
about <- paste(readLines(file.path(folder, "table.json"), warn = FALSE), collapse = "")
number <- function(key) as.integer(sub(paste0('.*"', key, '": (\\d+).*'), "\\1", about))
classify <- grepl('"classify": true', about)
categories <- scan(text = sub('.*"categories": \\[(.*)\\].*', "\\1", about), sep = ",", quiet = TRUE) + 1

width <- number("n_columns") + 1
cells <- readBin(file.path(folder, "table.f64"), "double", number("n_rows") * width)
cells <- matrix(cells, ncol = width, byrow = TRUE)
y <- if (classify) factor(cells[, width]) else cells[, width]
X <- as.data.frame(apply(cells[, -width], 2, function(x) replace(x, is.na(x), median(x, na.rm = TRUE))))
X[categories] <- lapply(X[categories], factor)
train <- seq_len(number("n_train"))
X_train <- X[train, ]
X_test <- X[-train, ]

input <- file("stdin", open = "r")
while (length(line <- readLines(input, 1))) {
  settings <- scan(text = line, quiet = TRUE)
  fit <- system.time(
    model <- ranger(
      x = X_train, y = y[train], num.trees = settings[1], mtry = settings[2],
      max.depth = settings[3], seed = settings[4] + 1, min.node.size = 1, oob.error = FALSE,
      importance = if (settings[5]) "permutation" else "none",
      respect.unordered.factors = "order", num.threads = threads, verbose = FALSE
    )
  )[["elapsed"]]
  cat("result fitted\n")
  seconds <- system.time(guess <- predict(model, X_test, num.threads = threads)$predictions)
  truth <- y[-train]
  error <- if (classify) mean(guess != truth) else mean((guess - truth)^2) / mean((truth - mean(truth))^2)
  cat(sprintf('result {"fit": %g, "predict": %g, "predict_frame": %2$g, "error": %g}\n', fit, seconds[["elapsed"]], error))
}
