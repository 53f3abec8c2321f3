"""The ARI of each way to choose clusters: ``python -m benchmarks.choose_method --help``."""

from argparse import ArgumentParser
from itertools import product
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.cluster import HDBSCAN
from sklearn.preprocessing import scale

from benchmarks import cluster_shapes
from benchmarks.k_rules import print_row
from fastclust import adjusted_rand_score, select_k

MAX_ROWS = 1000
KS = range(2, 21)
METHODS = ("auto", "k-means", "HDBSCAN")


def cut_rows(X, references):
    rows = np.random.default_rng(0).permutation(len(X))[:MAX_ROWS]
    return X[rows], [labels[rows] for labels in references]


def load_public_sets(directory):
    """``NAME.data.gz`` and ``NAME.labels*.gz``, as in Gagolewski's suite, where 0 is noise."""
    for path in sorted(directory.glob("*.data.gz")):
        name = path.name.removesuffix(".data.gz")
        paths = sorted(directory.glob(f"{name}.labels*.gz"))
        yield name, np.loadtxt(path), [np.loadtxt(labels, int) - 1 for labels in paths]


def load_bundled_sets():
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, scale(X) if name in ("wine", "breast_cancer") else X, [labels]


def run_methods(X, references):
    """Return the automatic selection, and each method's ARI with its closest reference."""
    X, references = cut_rows(X, references)
    selection = select_k(X, KS, clusterer="auto", random_state=0)
    labelings = [
        selection.labels,
        select_k(X, KS, random_state=0).labels,
        HDBSCAN(copy=True).fit_predict(X),
    ]
    return selection, [
        max(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) for truth in references)
        for labels in labelings
    ]


def print_header(*titles):
    print()
    print_row(*titles, *METHODS)
    print("|---" * len(titles) + "|--:" * len(METHODS) + "|")


def format_means(scores):
    return [f"{mean:.2f}" for mean in np.mean(scores, axis=0)]


def report_sets(problems):
    print_header("Data", "Family", "K", "Confidence")
    results = []
    for name, X, references in problems:
        selection, scores = run_methods(X, references)
        results.append(scores)
        choice = selection.family, selection.n_clusters, f"{selection.confidence:.2f}"
        print_row(name, *choice, *format_means([scores]))
    print_row("Mean", "", "", "", *format_means(results))


def report_families(seeds):
    print_header(f"Shape, {len(seeds)} sets each")
    results, confidences = [], []
    for family in cluster_shapes.FAMILIES:
        for seed in seeds:
            X, labels = cluster_shapes.generate(family, seed)
            selection, scores = run_methods(X, [labels])
            results.append(scores)
            confidences.append(selection.confidence)
        name = family.__name__.replace("_", " ") + " *" * (family in cluster_shapes.HELD_OUT)
        print_row(name, *format_means(results[-len(seeds) :]))
    print_row("Mean", *format_means(results))
    print_header("Confidence", "Sets")
    bins = np.digitize(confidences, [0.3, 0.6, 0.9])
    for index, name in enumerate(["under 0.3", "0.3 to 0.6", "0.6 to 0.9", "0.9 or more"]):
        if (bins == index).any():
            print_row(name, (bins == index).sum(), *format_means(np.array(results)[bins == index]))


def report_structureless(seeds):
    print("\n| No clusters | Greatest confidence |\n|---|--:|")
    for distribution, feature_count in product(("normal", "uniform"), (2, 10)):
        confidences = [
            select_k(X, KS, clusterer="auto", random_state=0).confidence
            for seed in seeds
            for X in [getattr(np.random.default_rng(seed), distribution)(size=(500, feature_count))]
        ]
        print_row(f"{distribution}, 500 x {feature_count}", f"{max(confidences):.2f}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?", help="of Gagolewski's benchmark sets")
    # The rule was designed on seeds under 100.
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1003), metavar=("FROM", "TO"))
    arguments = parser.parse_args()
    if arguments.directory:
        report_sets(load_public_sets(arguments.directory))
    report_sets(load_bundled_sets())
    report_families(range(*arguments.seeds))
    report_structureless(range(*arguments.seeds))
