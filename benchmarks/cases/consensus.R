# The R side of consensus.py. Each task reads in.txt, if it needs data, and writes out.txt.
arguments <- commandArgs(trailingOnly = TRUE)

# Chiaretti et al. (2004), prepared as in ConsensusClusterPlus's vignette.
leukaemia <- function() {
  library(ALL)
  data(ALL)
  genes <- exprs(ALL)
  genes <- genes[order(-apply(genes, 1, mad))[1:5000], ]
  t(genes - apply(genes, 1, median))
}

# The seconds that `count` resamples take, from a run of `timed`, and then the labels at K=4.
fit <- function(algorithm, distance, largest_k, count, timed) {
  library(ConsensusClusterPlus)
  pdf(NULL)
  X <- t(as.matrix(read.table("in.txt")))
  count <- as.integer(count)
  timed <- as.integer(timed)
  starts <<- c()
  if (timed < count) {
    trace("sampleCols", quote(starts <<- c(starts, proc.time()[[3]])), print = FALSE,
          where = asNamespace("ConsensusClusterPlus"))
  }
  seconds <- system.time(result <- ConsensusClusterPlus(
    X, maxK = as.integer(largest_k), reps = timed, pItem = 0.8, clusterAlg = algorithm,
    distance = distance, seed = 1
  ))[[3]]
  if (timed < count) seconds <- seconds + (count - timed) * median(diff(starts))
  c(seconds, result[[4]]$consensusClass)
}

values <- do.call(arguments[1], as.list(arguments[-1]))
write.table(values, "out.txt", row.names = FALSE, col.names = FALSE)
