"""How far `search_parameters` is from the best candidate: python -m benchmarks.search_quality.

The loss is the ARI of the best candidate minus that of the chosen one, on the rows that are not
background noise. A row that a candidate labels as noise counts as a cluster of its own.
"""

import argparse
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

import fastclust
from benchmarks.search_data import Problem, simulate_cells, simulate_shapes

CRITERIA = ("auto", "stability", "silhouette")
MAX_LOSS = 0.05
FAMILIES = {
    "Leiden, 25 types": partial(simulate_cells, n_samples=3000, n_features=25, separation=6.5),
    "Leiden, 25 very unequal types": partial(simulate_cells, separation=7, size_sigma=1.1),
    "Leiden, 25 overlapping types": partial(simulate_cells, n_features=40, separation=4.5),
    **{
        f"{algorithm}, {shape}": partial(
            simulate_shapes, shape=shape, algorithm=algorithm, noise_fraction=0.15, n_samples=800
        )
        for algorithm in ("DBSCAN", "HDBSCAN")
        for shape in ("blobs", "nested", "moons", "rings")
    },
}


def compute_ari(labels_true: np.ndarray, labels: np.ndarray) -> float:
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return adjusted_rand_score(labels_true[labels_true >= 0], labels[labels_true >= 0])


def measure_losses(problem: Problem, seed: int, **options) -> dict[str, float]:
    """The loss of each criterion, and the ARI of the best candidate as "best"."""
    result = fastclust.search_parameters(
        *problem[:3], features=problem.features, random_state=seed, n_jobs=1, **options
    )
    aris = [compute_ari(problem.labels_true, labels) for labels in result.labelings.values()]
    return {"best": max(aris)} | {name: max(aris) - aris[i] for name, i in result.best.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(300, 305))
    parser.add_argument("--filter", default="")
    arguments = parser.parse_args()
    print(f"| Problem | Best ARI | Within {MAX_LOSS} | Worst loss | {' | '.join(CRITERIA)} |")
    for name, simulate in FAMILIES.items():
        if arguments.filter not in name:
            continue
        runs = [measure_losses(simulate(seed), seed) for seed in arguments.seeds]
        losses = np.array([[run[key] for key in ("best", *CRITERIA)] for run in runs])
        best, *means = (f"{mean:.2f}" for mean in losses.mean(axis=0))
        success_count = np.count_nonzero(losses[:, 1] <= MAX_LOSS)
        cells = name, best, f"{success_count} of {len(runs)}", f"{losses[:, 1].max():.2f}", *means
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
