"""Segments customers from a mixed table, and follows them for a year. The data is simulated."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fastclust
from fastclust import plot


def simulate_customers(first_id, seed):
    """800 customers of 4 kinds, of whom a fifth change kind in each period."""
    rng, ids = np.random.default_rng(seed), np.arange(first_id, first_id + 800)
    kinds = np.where(rng.random(800) < 0.2, rng.integers(4, size=800), ids % 4)

    def draw_category(values):
        return np.array(values)[np.where(rng.random(800) < 0.05, rng.integers(4, size=800), kinds)]

    columns = {
        "spend": rng.normal(np.array([40, 120, 300, 700])[kinds], 30).clip(0),
        "visits": rng.poisson(np.array([2, 14, 5, 9])[kinds]),
        "age": np.where(rng.random(800) < 0.1, np.nan, rng.normal(30 + 7 * kinds, 6)),
        "plan": draw_category(["free", "basic", "family", "business"]),
        "channel": draw_category(["app", "app", "store", "phone"]),
    }
    return pd.DataFrame(columns, pd.Index(ids, name="customer"))


last_year = simulate_customers(first_id=0, seed=1)
this_year = simulate_customers(first_id=60, seed=2)

# --8<-- [start:analysis]
selection = fastclust.select_k(last_year, clusterer="pam", metric="gower", random_state=0)
print(fastclust.describe_clusters(last_year, selection.labels))

# The same segments for both years, joined on the customer.
before = selection.to_frame("labels")["labels"]
after = pd.Series(selection.get_model().predict(this_year), this_year.index)
comparison = fastclust.compare_clusterings(before, after)
print(comparison)

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
plot.draw_cluster_profiles(last_year, selection.labels, ax=left)
plot.draw_transitions(comparison, titles=("Last year", "This year"), ax=right)
plt.savefig("customer_segments.png", bbox_inches="tight")
# --8<-- [end:analysis]
