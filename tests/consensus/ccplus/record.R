# Records ConsensusClusterPlus's draws and output on generated data, so that tests need no R.
# Run in this folder: Rscript record.R
library(ConsensusClusterPlus)
pdf(NULL)

save_table <- function(values, name) {
  text <- apply(values, 1, function(row) paste(sprintf("%.15g", row), collapse = " "))
  file <- gzfile(paste0(name, ".txt.gz"), "w")
  writeLines(text, file)
  close(file)
}

set.seed(1)
n <- 48
d <- 120  # With few features Spearman distances tie, and rounding decides which merge is first.
centres <- matrix(rnorm(4 * d, sd = 0.4), 4)
X <- round(centres[rep(1:4, c(18, 14, 10, 6)), ] + rnorm(n * d), 2)[sample(n), ]
rownames(X) <- seq_len(n)
save_table(X, "data")

draws <- list()
trace("sampleCols", where = asNamespace("ConsensusClusterPlus"), print = FALSE,
      exit = quote(draws[[length(draws) + 1]] <<- returnValue()$subcols))

settings <- list(average = "pearson", complete = "spearman", ward.D2 = "euclidean")
for (linkage in names(settings)) {
  draws <- list()
  fit <- ConsensusClusterPlus(t(X), maxK = 5, reps = 70, pItem = 0.8, clusterAlg = "hc",
                              innerLinkage = linkage, distance = settings[[linkage]], seed = 2)
  consensus <- calcICL(fit)
  items <- consensus$itemConsensus
  name <- sub(".D2", "", linkage)
  save_table(do.call(rbind, draws) - 1, paste0(name, "-draws"))
  save_table(do.call(rbind, lapply(fit[-1], `[[`, "consensusMatrix")), paste0(name, "-matrices"))
  save_table(do.call(rbind, lapply(fit[-1], `[[`, "consensusClass")) - 1, paste0(name, "-labels"))
  save_table(consensus$clusterConsensus, paste0(name, "-clusters"))
  save_table(cbind(items$k, items$cluster, as.integer(items$item), items$itemConsensus),
             paste0(name, "-items"))
}
