"""Against ConsensusClusterPlus, on the draws that ccplus/record.R recorded from it."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclust import ConsensusClustering


def recorded(name):
    return np.loadtxt(Path(__file__).parent / "ccplus" / f"{name}.txt.gz")


@pytest.mark.filterwarnings("ignore:K=.* is the top")
@pytest.mark.parametrize(
    ("linkage", "metric"),
    [("average", "correlation"), ("complete", "spearman"), ("ward", "euclidean")],
)
def test_same_output(linkage, metric):
    X, draws = recorded("data"), recorded(f"{linkage}-draws").astype(int)
    model = ConsensusClustering(range(2, 6), clusterer=linkage, metric=metric, resamples=draws)
    results = model.fit(X).results_
    matrices = np.vstack([result.matrix() for result in results.values()])
    assert_allclose(matrices, recorded(f"{linkage}-matrices"), atol=1e-14)
    assert_array_equal([r.labels for r in results.values()], recorded(f"{linkage}-labels"))
    clusters = np.concatenate([result.cluster_consensus for result in results.values()])
    assert_allclose(clusters, recorded(f"{linkage}-clusters")[:, 2], atol=1e-14)
    items = recorded(f"{linkage}-items")
    ours = [results[k].item_consensus[i - 1, c - 1] for k, c, i in items[:, :3].astype(int)]
    assert_allclose(ours, items[:, 3], atol=1e-14)
