# Writes table.csv, and its Gower distances by R's cluster::daisy to distances.csv.
# Run in this directory: Rscript generate.R
set.seed(1)
n <- 16
grades <- c("none", "low", "medium", "high", "extreme")
table <- data.frame(
  income = round(rlnorm(n, 10), 2),
  children = rpois(n, 2),
  constant = 7,
  member = factor(runif(n) < 0.5),
  region = factor(sample(c("north", "south", "east"), n, replace = TRUE)),
  job = factor(sample(c("nurse", "clerk", "pilot", "baker"), n, replace = TRUE)),
  # The first and the third level do not occur.
  grade = ordered(sample(grades[c(2, 4, 5)], n, replace = TRUE), grades)
)
for (column in names(table)[-2]) table[sample(n, 3), column] <- NA
write.csv(table, "table.csv", row.names = FALSE, quote = FALSE)
distances <- as.matrix(cluster::daisy(table, metric = "gower"))
write.table(distances, "distances.csv", sep = ",", row.names = FALSE, col.names = FALSE)
