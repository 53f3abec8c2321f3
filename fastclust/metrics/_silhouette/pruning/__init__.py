"""The exact Euclidean silhouette, from sums over only the clusters that can be the nearest.

cost_model.plan_pruning    centers, and the cost that a sample of rows predicts
bounds.find_candidates     the clusters that each row needs
tasks.build_tasks          independent tasks that cover those
tasks.run_tasks            one sum per row and candidate, from a TaskBackend
sums.sum_over_candidates   the last three steps, then each row's own sum and least mean
"""
