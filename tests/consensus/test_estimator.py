import copy
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import cdist, squareform
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastclust import ConsensusClustering, FuzzyCMeans, RoughFuzzyCMeans, config_context
from fastclust._resampling.clusterers import resolve_clusterer
from fastclust._resampling.local import label_resamples
from fastclust._validation.arrays import as_readonly_array
from fastclust._validation.parameters import draw_seed
from fastclust.cluster._kmeans_clusterer import reduce_dimension
from fastclust.fuzzy._clusterer import run_cmeans
from tests.reference import consensus as reference

pytestmark = pytest.mark.filterwarnings("ignore:K=.* is the top")
BUILT_IN = ["kmeans", "ward", "average", "complete", "pam", "fcm", "rfcm"]


def fit(X, n_clusters=(2, 3, 4, 5), **options):
    return ConsensusClustering(n_clusters, **{"n_resamples": 30, "random_state": 0} | options).fit(
        X
    )


def compute_resample_labels(X, *ranges, **options):
    model = ConsensusClustering([2, 4], n_resamples=30, **options)
    job = model._create_job(
        resolve_clusterer(model.clusterer, model.metric, model.n_init), X.shape, 5
    )
    data = job.prepare(X, 1)
    return np.concatenate([label_resamples(data, job, *r) for r in ranges or [(0, 30)]], axis=1)


def assert_fits_equal(a, b):
    for k, result in a.results_.items():
        assert_array_equal(result.labels, b.results_[k].labels)
        assert_array_equal(result.matrix(), b.results_[k].matrix())


@parametrize_with_checks(
    [
        ConsensusClustering(n_resamples=25),
        ConsensusClustering(clusterer="average", metric="manhattan", n_resamples=25),
    ]
)
@pytest.mark.filterwarnings("ignore:.*never drawn")
def test_sklearn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, True),
        ({"metric": "cosine"}, True),
        ({"clusterer": "average"}, False),
        ({"clusterer": "unknown"}, False),
        ({"metric": "unknown"}, False),
    ],
)
def test_sparse_tag_follows_the_clusterer(parameters, expected):
    assert ConsensusClustering(**parameters).__sklearn_tags__().input_tags.sparse is expected


@pytest.mark.parametrize("clusterer", BUILT_IN)
def test_every_clusterer_finds_the_blobs(blobs, clusterer):
    X, y = blobs
    model = fit(X, clusterer=clusterer)
    assert model.n_clusters_ == 4
    assert adjusted_rand_score(y, model.labels_) == 1
    assert_array_equal(model.predict(X), model.labels_)
    assert model.predict(X[7:8]) == model.labels_[7]


@pytest.mark.parametrize("replace", [False, True])
def test_results_match_reference(noisy, monkeypatch, replace):
    monkeypatch.setattr("fastclust.consensus._estimator.draw_seed", lambda _: 5)
    model = fit(noisy, [2, 4], replace=replace)
    for q, resample_labels in enumerate(compute_resample_labels(noisy, replace=replace)):
        result, M = model.results_[2 + 2 * q], reference.matrix(resample_labels)
        labels, expected = result.labels, reference.pair_scores(resample_labels)
        assert_array_equal(result.matrix(), M)
        assert_array_equal(result.matrix([5, 2, 5]), M[np.ix_([5, 2, 5], [5, 2, 5])])
        assert_array_equal(result.cdf, expected.pop("cdf"))
        tree = linkage(squareform(1 - M), "average")
        assert adjusted_rand_score(cut_tree(tree, result.k).ravel(), labels) == 1
        assert_allclose(result.item_consensus, reference.item_consensus(M, labels), atol=1e-14)
        assert_allclose(
            result.cluster_stability, reference.cluster_stability(resample_labels, labels)
        )
        expected |= {"z": reference.z(resample_labels, labels), "pac_error": 0}
        for name, value in expected.items():
            assert model.scores_[name][q] == pytest.approx(value, rel=1e-12)
        assert model.scores_["silhouette"][q] == pytest.approx(silhouette_score(noisy, labels))
        assert not (result.estimated or result.item_consensus_error.any())
    area = model.scores_["area"]
    assert_allclose(model.scores_["delta_area"], [area[0], area[1] / area[0] - 1])


def test_draws(noisy):
    drawn = compute_resample_labels(noisy[:100], subsample=0.29) > -2
    assert_array_equal(drawn[0], drawn[1])
    assert (drawn.sum(axis=2) == 29).all()
    assert drawn[0, :, :50].mean() == pytest.approx(0.29, abs=0.03)
    bootstrap = compute_resample_labels(noisy, subsample=1.0, replace=True) > -2
    assert bootstrap.mean() == pytest.approx(1 - 1 / np.e, abs=0.02)


@pytest.mark.parametrize("clusterer", ["kmeans", "average", "pam", "fcm"])
@pytest.mark.parametrize("features", [1.0, 0.6])
def test_labels_do_not_depend_on_range_splits(noisy, clusterer, features):
    options = {"clusterer": clusterer, "feature_subsample": features}
    whole = compute_resample_labels(noisy, **options)
    assert_array_equal(
        compute_resample_labels(noisy, (0, 1), (1, 12, 3), (12, 30, 2), **options), whole
    )


@pytest.mark.parametrize("clusterer", ["kmeans", "average", "pam"])
def test_stepwise_fit_equals_batch_kernel(noisy, clusterer, monkeypatch):
    whole = compute_resample_labels(noisy, clusterer=clusterer)
    with config_context(working_memory=0):
        assert_array_equal(compute_resample_labels(noisy, clusterer=clusterer), whole)
    monkeypatch.setattr("fastclust._resampling.local._MAX_CALL_NANOSECONDS", 0)
    assert_array_equal(compute_resample_labels(noisy, clusterer=clusterer), whole)


@pytest.mark.parametrize("clusterer", ["kmeans", "average"])
def test_each_resample_sees_only_its_features(clusterer):
    X = np.repeat([[0, 0], [0, 1], [5, 0], [5, 1]], 10, axis=0)
    M = fit(X, 2, clusterer=clusterer, feature_subsample=0.5, n_resamples=200).results_[2].matrix()
    assert M[0, [1, 10, 20, 30]] == pytest.approx([1, 0.5, 0.5, 0], abs=0.15)


def test_precomputed_distances(noisy):
    D = cdist(noisy, noisy, "cityblock")
    model = fit(D, clusterer="pam", metric="precomputed")
    direct = fit(noisy, clusterer="pam", metric="manhattan")
    assert_fits_equal(model, direct)
    new = cdist(noisy[:50] + 2, noisy, "cityblock")
    means = [new[:, model.labels_ == c].mean(axis=1) for c in range(model.n_clusters_)]
    assert_array_equal(model.predict(new), np.argmin(means, axis=0))
    assert_array_equal(direct.predict(noisy[:50] + 2), np.argmin(means, axis=0))


def test_tol_stops_early_and_equals_a_shorter_fit(noisy):
    model = fit(noisy, tol=0.02, n_resamples=3000)
    assert 50 <= model.n_resamples_ < 3000
    assert_fits_equal(model, fit(noisy, n_resamples=model.n_resamples_))
    assert fit(noisy, tol=0, n_resamples=70).n_resamples_ == 70


def test_null_references(blobs):
    model = fit(blobs[0], n_references=19)
    assert model.scores_["p_value"][2] == 1 / 20
    assert_fits_equal(model, fit(blobs[0]))
    stretched = np.random.default_rng(0).normal(size=(300, 3)) * [8, 1, 1]
    scores = fit(stretched, n_references=19).scores_
    assert scores["pac"].min() < 0.15  # It looks clustered.
    assert scores["p_value"].min() > 0.05


@pytest.mark.parametrize("ks", [3, [2], [1], [1, 2], [40, 3, 8], np.arange(2, 4)])
def test_any_set_of_k(noisy, ks):
    model = fit(noisy, ks)
    assert list(model.results_) == sorted(np.ravel(ks)) == list(model.scores_["k"])
    assert model.labels_.max() + 1 == model.n_clusters_
    assert (model.n_clusters_ == 1) == (np.max(ks) == 1 or model.p_value_ > 0.05)
    assert np.isnan(model.scores_["z"][0]) == (np.min(ks) == 1)


def test_k_above_255():
    X = np.repeat(np.arange(300.0) * 10, 4)[:, None] + np.tile([0, 0.1, 0.2, 0.3], 300)[:, None]
    model = fit(X, 300, clusterer="average", subsample=0.95)
    assert_array_equal(model.labels_, np.arange(1200) // 4)


def test_few_samples(noisy):
    with pytest.raises(ValueError, match="subsample of 6 rows"):
        fit(noisy[:8], range(2, 13))
    assert list(fit(noisy[:8], None).results_) == [2, 3, 4, 5]


def test_rows_and_pairs_that_were_never_drawn(blobs):
    with pytest.warns(UserWarning, match=r"of 44,850 pairs .* and \d\d rows") as caught:
        model = fit(blobs[0], 4, n_resamples=4, subsample=0.5)
    assert len(caught) == 1
    assert adjusted_rand_score(blobs[1], model.labels_) == 1
    assert model.scores_["area"][0] == pytest.approx(0.75, abs=0.01)
    assert set(model.results_[4].matrix().ravel()) == {0, 1}


@pytest.mark.parametrize("clusterer", BUILT_IN)
def test_fewer_distinct_rows_than_k(clusterer):
    X = np.tile([[0.0, 1], [5, 5], [9, 0]], (12, 1))
    model = fit(X, clusterer=clusterer)
    assert_array_equal(model.labels_, np.arange(36) % 3)
    assert model.n_clusters_ == 3


@pytest.mark.parametrize("clusterer", ["kmeans", "average"])
def test_constant_data_and_full_resamples(blobs, clusterer):
    assert fit(np.ones((20, 2)), clusterer=clusterer).labels_.min() == 0
    assert fit(blobs[0], clusterer=clusterer, subsample=1.0).results_[4].sizes.tolist() == [75] * 4


def test_a_cluster_of_one(blobs):
    result = fit(np.vstack([blobs[0], [500, 500]]), 5).results_[5]
    assert result.sizes[-1] == 1
    assert_array_equal(np.isnan(result.cluster_consensus), [False] * 4 + [True])


@pytest.mark.parametrize("rank", [0, 3, 40])
def test_reduce_dimension_preserves_distances_and_duplicates(rank):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(40, rank)) @ rng.normal(size=(rank, 700)))[[*range(40), 5]]
    Z = reduce_dimension(X)
    assert 1 <= Z.shape[1] <= 41
    assert_array_equal(Z[5], Z[40])
    assert_allclose(cdist(Z, Z), cdist(X, X), rtol=1e-9)


@pytest.mark.parametrize(("name", "Model"), [("fcm", FuzzyCMeans), ("rfcm", RoughFuzzyCMeans)])
def test_cmeans_labels_equal_estimator_labels(noisy, name, Model):
    X, labels = as_readonly_array(noisy, np.float32), np.empty((2, len(noisy)), np.int32)
    list(run_cmeans(name == "rfcm", X, (2, 3), 5, draw_seed(0), labels))
    for k, actual in zip((2, 3), labels, strict=True):
        assert adjusted_rand_score(Model(k, n_init=5, random_state=0).fit_predict(X), actual) == 1


def test_very_wide_data():
    X, y = make_blobs(60, 200_000, centers=3, cluster_std=20, random_state=0)
    model = fit(X, None, n_resamples=100)
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("clusterer", ["kmeans", "ward", "pam"])
@pytest.mark.parametrize("change", [lambda X: X + 1e9, lambda X: X * 1e160, lambda X: X * 1e-160])
def test_offsets_and_scales(blobs, clusterer, change):
    model = fit(change(blobs[0]), clusterer=clusterer)
    assert adjusted_rand_score(blobs[1], model.labels_) == 1
    assert_array_equal(model.predict(change(blobs[0])), model.labels_)


@pytest.mark.parametrize("clusterer", ["kmeans", "average"])
def test_input_containers(noisy, clusterer):
    X = np.rint(noisy * 100)
    X.setflags(write=False)
    expected = fit(X, clusterer=clusterer)
    for held in X.tolist(), np.asfortranarray(X), X.astype(int), pd.DataFrame(X), pl.DataFrame(X):
        assert_fits_equal(fit(held, clusterer=clusterer), expected)


@pytest.mark.parametrize("clusterer", ["kmeans", "average", "rfcm"])
def test_pickles_hold_only_arrays_and_python_values(noisy, clusterer):
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert module.startswith("numpy") or name == "ConsensusClustering"
            return super().find_class(module, name)

    model = fit(pd.DataFrame(noisy).rename(index=str), clusterer=clusterer)
    items = model.results_[3].item_consensus
    for twin in Strict(io.BytesIO(pickle.dumps(model))).load(), copy.deepcopy(model):
        assert_fits_equal(twin, model)
        assert_array_equal(twin.results_[3].item_consensus, items)
        assert_array_equal(twin.predict(noisy), model.predict(noisy))
    assert_fits_equal(clone(model).fit(noisy), model)
    assert_array_equal(pickle.loads(pickle.dumps(model.results_[3])).item_consensus, items)


def test_frames_keep_their_names(noisy):
    frame = pd.DataFrame(noisy[:9], ["$5_off$", "01005", *"abcdefg"], list("vwxyz"))
    model = fit(frame, 2)
    assert list(model.results_[2].sample_names) == list(frame.index)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[list("zyxwv")])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "cityblock"}, "requires metric='euclidean'"),
        ({"clusterer": "pam", "metric": "precomputed"}, "square"),
        ({"clusterer": "average", "metric": "nonsense"}, "nonsense"),
        ({"clusterer": "single"}, "clusterer"),
        ({"n_clusters": [2, 2.5]}, "positive ints"),
        ({"n_clusters": []}, "positive ints"),
        ({"subsample": 0}, "subsample"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"resamples": [[0, 1, 2, 3, 121]]}, "outside 0..120"),
        ({"resamples": [np.ones(121, bool)]}, "row indices"),
    ],
)
def test_bad_parameters(noisy, options, message):
    with pytest.raises(ValueError, match=message):
        fit(noisy, **options)


@pytest.mark.parametrize(
    ("value", "metric"),
    [(np.nan, "euclidean"), (np.inf, "cosine"), (0.1, "correlation"), (0.1, "spearman")],
)
def test_bad_rows_are_named(noisy, value, metric):
    X = noisy.copy()
    X[17] = value
    with pytest.raises(ValueError, match="Row 17 "):
        fit(X, clusterer="average", metric=metric)


@pytest.mark.parametrize(
    ("D", "message"),
    [
        (np.ones((9, 9)), "diagonal"),
        (np.tri(9, k=-1), "triangular"),
        (1 - np.eye(9) + np.tri(9, k=-1), "symmetric"),
        (np.eye(9) - 1, "Negative"),
    ],
)
def test_bad_distances(D, message):
    with pytest.raises(ValueError, match=message):
        fit(D, clusterer="average", metric="precomputed")


def test_progress_bar_only_on_request(noisy, capsys):
    fit(noisy)
    assert capsys.readouterr().err == ""
    fit(noisy, progress=True)
    assert "Resamples" in capsys.readouterr().err
