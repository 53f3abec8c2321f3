"""Chooses a Leiden resolution, and writes the result to an AnnData. The cells are simulated."""

import random

import anndata
import igraph
import matplotlib.pyplot as plt
import numpy as np
from sklearn.neighbors import kneighbors_graph

import fastclust
from fastclust import plot


def simulate_cells(cell_count=1200):
    """9 cell types in 3 lineages, as after scanpy's `pca` and `neighbors`."""
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 1.6, (3, 20)).repeat(3, axis=0) + rng.normal(0, 0.9, (9, 20))
    cell_types = rng.choice(9, cell_count, p=rng.dirichlet(np.full(9, 6)))
    components = centers[cell_types] + rng.normal(size=(cell_count, 20))
    cells = anndata.AnnData(obs={"cell_type": cell_types}, obsm={"X_pca": components})
    cells.obsp["connectivities"] = kneighbors_graph(components, 15)
    return cells


adata = simulate_cells()


# --8<-- [start:analysis]
def run_leiden(graph, resolution, random_state):
    igraph.set_random_number_generator(random.Random(random_state))
    network = igraph.Graph(graph.shape[0], np.column_stack(graph.nonzero())).simplify()
    return network.community_leiden("modularity", resolution=resolution).membership


search = fastclust.search_parameters(
    adata.obsp["connectivities"],
    run_leiden,
    {"resolution": [0.02, 0.1, 0.3, 1, 2, 4]},
    features=adata.obsm["X_pca"],
    random_state=0,
)
print(search)
adata.obs["leiden"] = search.labels
adata.uns["leiden"] = {"params": search.best_params}
print(fastclust.compare_clusterings(adata.obs["cell_type"], adata.obs["leiden"]))

plot.draw_cluster_tree(search)
plt.savefig("leiden_resolution.png", bbox_inches="tight")
# --8<-- [end:analysis]
