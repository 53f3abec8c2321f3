"""Scores that compare two labelings."""

from functools import partial

import numpy as np

import fastclust
from benchmarks.case import OURS, Case, genieclust, make_allclose_check

NAMES = {
    "ARI": "adjusted_rand_score",
    "NMI": "normalized_mutual_info_score",
    "V-measure": "v_measure_score",
    "AMI": "adjusted_mutual_info_score",
    "Rand": "rand_score",
    "MI": "mutual_info_score",
    "Homogeneity": "homogeneity_score",
    "Completeness": "completeness_score",
    "Fowlkes-Mallows": "fowlkes_mallows_score",
    "Pair confusion": "pair_confusion_matrix",
}
GENIECLUST = {
    "ARI": "adjusted_rand_score",
    "NMI": "normalized_mi_score",
    "V-measure": "normalized_mi_score",  # They are equal at beta = 1.
    "AMI": "adjusted_mi_score",
    "Rand": "rand_score",
    "MI": "mi_score",
    "Fowlkes-Mallows": "fm_score",
}


def contenders(score, n, k, form):
    import pandas as pd
    import sklearn.metrics

    rng = np.random.default_rng(0)
    true = rng.integers(k, size=n)
    pair = true, np.where(rng.random(n) < 0.5, true, rng.integers(k, size=n))
    if form == "categoricals":
        pair = [pd.Series(labels, dtype="category") for labels in pair]
    elif form == "strings":
        pair = [np.array([f"type {i}" for i in range(k)])[labels] for labels in pair]
    calls = {
        OURS: partial(getattr(fastclust, NAMES[score]), *pair),
        "scikit-learn": partial(getattr(sklearn.metrics, NAMES[score]), *pair),
    }
    if score in GENIECLUST and form == "integers" and k <= 1000:  # Its table is dense.
        calls |= genieclust(f"compare_partitions.{GENIECLUST[score]}", *pair)
    return calls


def case(score, n, k, form="integers", floor=None, quick=False, **floors):
    floors |= {"scikit-learn": floor} if floor else {}
    setup = partial(contenders, score, n, k, form)
    return Case(
        f"{score} {n:,} {form}, {k:,}x{k:,}", setup, floors, make_allclose_check(1e-8), quick
    )


CASES = [
    case("ARI", 1_000_000, 100, floor=50, genieclust=2, quick=True),
    case("NMI", 1_000_000, 100, floor=50),
    case("V-measure", 1_000_000, 100, floor=50),
    case("AMI", 1_000_000, 100, floor=200),
    *(
        case(score, 1_000_000, 100, form, floor)
        for form, floor in [("categoricals", 20), ("strings", 5)]
        for score in ("ARI", "NMI", "V-measure")
    ),
    case("ARI", 1_000_000, 50_000),
    *(case(score, 500, 5, floor=15) for score in NAMES),
]
