"""Warnings about weak support, and the choice of K for scikit-learn clusterers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering, SpectralClustering
from sklearn.datasets import make_blobs, make_circles, make_moons

from benchmarks import known_k
from fastclust import ConsensusClustering, select_k
from fastclust.consensus._k_selection import select_k_index

pytestmark = pytest.mark.filterwarnings("ignore:K=.* is the top")

X = make_blobs(200, 4, centers=3, random_state=0)[0]


def fit_consensus(data, ks=(2, 3, 4), **options):
    return ConsensusClustering(ks, n_resamples=20, random_state=0, **options).fit(data)


def test_low_stability_warns():
    noise = np.random.default_rng(0).normal(size=(200, 50))
    with pytest.warns(UserWarning, match=r"stability at K=\d is 0\.\d\d, under 0\.6"):
        fit_consensus(noise, [3, 4])


def test_id_column_is_reported():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(id=np.arange(200) * 10)
    with pytest.warns(UserWarning, match="Column 'id' of X has 100.0% of the variance"):
        fit_consensus(frame)
    assert "Column 4 of X" in select_k(frame.to_numpy(), random_state=0).notes[-1]
    notes = select_k(frame, clusterer="pam", metric="seuclidean", random_state=0).notes
    assert not any("variance" in note for note in notes)


@pytest.mark.filterwarnings("error")
def test_separated_clusters_do_not_warn():
    assert fit_consensus(X).n_clusters_ == 3
    assert select_k(X, random_state=0).notes == ()


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize("make_shapes", [make_circles, make_moons])
def test_silhouette_does_not_cut_curved_clusters(make_shapes):
    options = {"factor": 0.4} if make_shapes is make_circles else {}
    shapes, _ = make_shapes(300, noise=0.04, random_state=0, **options)
    clusterer = SpectralClustering(affinity="nearest_neighbors")
    assert fit_consensus(shapes, [2, 6, 8], clusterer=clusterer).n_clusters_ == 2


def test_sklearn_clusterer_is_not_limited_to_the_most_stable_k():
    (problem,) = known_k.generate_problems(known_k.make_overlapping, [0])
    model = ConsensusClustering(problem.ks, clusterer=AgglomerativeClustering(), random_state=0)
    model.set_params(n_resamples=25).fit(problem.X)
    assert {model.n_clusters_} == problem.answers
    is_compact = np.zeros(len(problem.ks), bool)
    index = select_k_index(model.scores_, "stability", len(problem.X), is_compact)
    assert model.scores_["k"][index] < model.n_clusters_
