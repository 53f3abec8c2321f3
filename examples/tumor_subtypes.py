"""Finds tumor subtypes in one cohort, and checks them in a second. The data is simulated."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fastclust
from fastclust import plot


def simulate_cohort(name, patient_count, seed):
    """Log expression of 300 genes in 4 subtypes, and clinical columns that depend on them."""
    gene_rng, rng = np.random.default_rng(0), np.random.default_rng(seed)
    signatures = gene_rng.normal(size=(4, 300)) * (gene_rng.random((4, 300)) < 0.15)
    subtypes = rng.choice(4, patient_count, p=[0.35, 0.3, 0.2, 0.15])
    values = signatures[subtypes] + rng.normal(size=(patient_count, 300))
    patients = pd.Index([f"{name}-{i:03}" for i in range(patient_count)], name="patient")
    clinical = {
        "Receptor": np.where(rng.random(patient_count) < subtypes / 3, "positive", "negative"),
        "Age": rng.normal(50 + 4 * subtypes, 8).round(),
    }
    genes = [f"gene_{i}" for i in range(300)]
    return pd.DataFrame(values, patients, genes), pd.DataFrame(clinical, patients)


discovery, clinical = simulate_cohort("D", 160, seed=1)
validation, _ = simulate_cohort("V", 120, seed=2)

# --8<-- [start:analysis]
# With 1 among the values of K, the fit first tests whether there are subtypes at all.
options = {"metric": "correlation", "n_resamples": 50, "random_state": 0}
model = fastclust.ConsensusClustering(range(1, 7), **options).fit(discovery)
print(f"{model.n_clusters_} subtypes, p = {model.p_value_:.2f}")
print(fastclust.describe_clusters(discovery, model.labels_, metric="correlation"))

# The subtypes validate if predicting them agrees with clustering the second cohort alone.
predicted = model.get_model().predict(validation)
reclustered = fastclust.ConsensusClustering(model.n_clusters_, **options).fit_predict(validation)
print(fastclust.compare_clusterings(predicted, reclustered))

plot.consensus_heatmap(model, dendrogram=True, annotations=clinical)
plt.savefig("tumor_subtypes.png", bbox_inches="tight")
# --8<-- [end:analysis]
