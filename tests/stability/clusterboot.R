# Writes clusterboot.txt: Rscript clusterboot.R, in this directory. Generated with fpc 2.2-10.
# Each line is a name and its values. A run has 0 for noise and -1 for a row that was not drawn.
library(fpc)

set.seed(1)
sizes <- c(30, 24, 18, 8)
centers <- rbind(c(0, 0), c(3.5, 0), c(9, 6), c(2, 5))
X <- round(centers[rep(1:4, sizes), ] + matrix(rnorm(2 * sum(sizes)), ncol = 2), 4)
rownames(X) <- seq_len(nrow(X))

output <- file("clusterboot.txt", "w")
write_line <- function(name, values) writeLines(paste(name, paste(values, collapse = " ")), output)
write_line("X", t(X))

run_case <- function(name, interface, bootmethod, has_noise, ...) {
  record_run <- function(data, ...) {
    result <- interface(data, ...)
    labels <- rep(-1, nrow(X))
    labels[as.integer(rownames(data))] <- 0
    for (k in seq_len(if (has_noise) result$nccl else result$nc)) {
      labels[as.integer(rownames(data))[result$clusterlist[[k]]]] <- k
    }
    write_line(paste0(name, ".runs"), labels)  # The first run is of all rows.
    result
  }
  result <- clusterboot(X, B = 12, bootmethod = bootmethod, subtuning = 64, count = FALSE,
                        clustermethod = record_run, noisemethod = has_noise, seed = 2, ...)
  keys <- c(stability = "mean", dissolved = "brd", recovered = "recover")
  for (key in names(keys)) {
    values <- result[[paste0(bootmethod, keys[[key]])]][seq_len(result$nccl)]
    write_line(paste(name, key, sep = "."), values)
  }
}

run_case("average", hclustCBI, "subset", FALSE, k = 4, method = "average", scaling = FALSE)
run_case("ward", hclustCBI, "boot", FALSE, k = 5, method = "ward.D2", scaling = FALSE)
run_case("dbscan", dbscanCBI, "subset", TRUE, eps = 0.9, MinPts = 4)
close(output)
