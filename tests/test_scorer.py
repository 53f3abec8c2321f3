import pickle

import numpy as np
import pytest
from sklearn import config_context, metrics
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclust
from fastclust import FuzzyCMeans, cluster_scorer
from fastclust.metrics._score_specs import SCORES

X, Y = make_blobs(240, 5, centers=4, random_state=3)
X *= [1, 100, 1, 0.01, 1]


@pytest.mark.parametrize("name", ["silhouette", "calinski_harabasz", "davies_bouldin", "v_measure"])
def test_a_grid_search_finds_k(name):
    pipeline = make_pipeline(StandardScaler(), FuzzyCMeans(random_state=0))
    scorer = pickle.loads(pickle.dumps(cluster_scorer(name)))
    search = GridSearchCV(pipeline, {"fuzzycmeans__n_clusters": [3, 4, 5]}, scoring=scorer, cv=3)
    assert search.fit(X, Y).best_params_ == {"fuzzycmeans__n_clusters": 4}
    assert scorer(search, X, Y) == search.score(X, Y)


def test_nested_pipelines_are_scored_in_the_last_steps_space():
    inner = make_pipeline(PCA(2), make_pipeline(KMeans(4, random_state=0)))
    model = make_pipeline(StandardScaler(), "passthrough", inner).fit(X)
    seen, labels = inner[0].transform(model[0].transform(X)), model.predict(X)
    assert cluster_scorer()(model, X) == pytest.approx(metrics.silhouette_score(seen, labels))
    expected = -metrics.davies_bouldin_score(seen, labels)
    assert cluster_scorer("davies_bouldin")(model, X) == pytest.approx(expected)


def test_a_clusterer_without_predict_and_with_its_own_metric():
    model = AgglomerativeClustering(4, metric="cosine", linkage="average")
    train, test = np.arange(100), np.arange(100, 240)
    labels = model.fit_predict(X[test])
    for options, metric in ({}, "cosine"), ({"metric": "l1"}, "l1"):
        scores = cross_val_score(model, X, scoring=cluster_scorer(**options), cv=[(train, test)])
        assert scores == pytest.approx([metrics.silhouette_score(X[test], labels, metric=metric)])


def test_noise_and_precomputed_distances():
    D = metrics.pairwise_distances(StandardScaler().fit_transform(X))
    model = DBSCAN(0.3, metric="precomputed").fit(D)
    included = model.labels_ >= 0
    expected = metrics.silhouette_score(
        D[included][:, included], model.labels_[included], metric="precomputed"
    )
    expected *= included.mean()
    assert not included.all() and cluster_scorer(noise_label=-1)(model, D) == pytest.approx(
        expected
    )
    with pytest.raises(ValueError, match="features"):
        cluster_scorer("calinski_harabasz")(model, D)


def test_search_forwards_weights():
    weights, everything = np.arange(240) % 3, [(np.arange(240),) * 2]
    search = GridSearchCV(KMeans(4, random_state=0), {}, scoring=cluster_scorer(), cv=everything)
    labels = search.fit(X, sample_weight=weights).predict(X)
    expected = metrics.silhouette_score(X.repeat(weights, axis=0), labels.repeat(weights))
    assert search.best_score_ == pytest.approx(expected)


def test_one_cluster_never_wins():
    search = GridSearchCV(DBSCAN(), {"eps": [1e9, 60]}, scoring=cluster_scorer("davies_bouldin"))
    with pytest.warns(UserWarning, match="non-finite"):
        assert search.fit(X).best_params_ == {"eps": 60}


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="Unknown score 'silhoutte'"):
        cluster_scorer("silhoutte")
    with pytest.raises(ValueError, match="labels_true"):
        cluster_scorer("adjusted_rand")(KMeans(2).fit(X), X)
    with pytest.raises(ValueError, match="similarities"):
        cluster_scorer()(SpectralClustering(affinity="precomputed"), X)


WEIGHTS = np.random.default_rng(0).uniform(0.1, 2, len(X))
ALL_ROWS = [(np.arange(len(X)),) * 2]
SCALED = StandardScaler().fit_transform(X)


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
@pytest.mark.parametrize("name", ["adjusted_rand", "fowlkes_mallows", "adjusted_mutual_info"])
def test_fractional_weights_select_the_same_k_as_sklearn(name):
    for scoring in (
        metrics.make_scorer(getattr(metrics, f"{name}_score")),
        metrics.make_scorer(getattr(fastclust, f"{name}_score")),
        cluster_scorer("calinski_harabasz"),
    ):
        grid = {"n_clusters": [2, 4, 7]}
        search = GridSearchCV(KMeans(random_state=0), grid, scoring=scoring, cv=ALL_ROWS)
        assert search.fit(SCALED, Y, sample_weight=WEIGHTS).best_params_ == {"n_clusters": 4}


@pytest.mark.parametrize("routing", [False, True])
def test_scoring_dict_receives_weights(routing):
    scoring = {"silhouette": cluster_scorer(), "rand": cluster_scorer("rand")}
    search = GridSearchCV(KMeans(3, random_state=0), {}, scoring=scoring, cv=ALL_ROWS, refit="rand")
    with config_context(enable_metadata_routing=routing):
        labels = search.fit(X, Y, sample_weight=WEIGHTS).predict(X)
    expected = fastclust.evaluate(X, labels, labels_true=Y, scores=scoring, sample_weight=WEIGHTS)
    for name in scoring:
        assert search.cv_results_[f"mean_test_{name}"] == pytest.approx(expected[name])


def test_set_score_request():
    def run_search(scorer, **metadata):
        search = GridSearchCV(KMeans(3, random_state=0), {}, scoring=scorer, cv=ALL_ROWS)
        return search.fit(X, **metadata)

    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        cluster_scorer().set_score_request(sample_weight=True)
    with config_context(enable_metadata_routing=True):
        search = run_search(cluster_scorer().set_score_request(sample_weight="w"), w=WEIGHTS)
        expected = fastclust.silhouette_score(X, search.predict(X), sample_weight=WEIGHTS)
        assert search.best_score_ == pytest.approx(expected)
        scorer = cluster_scorer().set_score_request(sample_weight=False)
        search = run_search(pickle.loads(pickle.dumps(scorer)), sample_weight=WEIGHTS)
        assert search.best_score_ == pytest.approx(metrics.silhouette_score(X, search.predict(X)))
        with pytest.raises(UnsetMetadataPassedError):
            run_search(scorer.set_score_request(sample_weight=None), sample_weight=WEIGHTS)


def test_sample_size_draws_sklearns_rows():
    options = {"sample_size": 50, "random_state": 1}
    for data, metric in (X, "euclidean"), (metrics.pairwise_distances(X), "precomputed"):
        model = AgglomerativeClustering(4, metric=metric, linkage="average").fit(data)
        expected = metrics.silhouette_score(data, model.labels_, metric=metric, **options)
        assert cluster_scorer(**options)(model, data) == pytest.approx(expected)
        rows = np.random.RandomState(1).permutation(len(X))[:50]
        expected = metrics.rand_score(Y[rows], model.labels_[rows])
        assert cluster_scorer("rand", **options)(model, data, Y) == pytest.approx(expected)


@pytest.mark.parametrize("fold_count", [2, 3])
def test_precomputed_test_rows_are_scored_against_training_clusters(fold_count):
    D = metrics.pairwise_distances(SCALED)
    model = DBSCAN(1.0, metric="precomputed")
    train, test = next(KFold(fold_count).split(D))
    train_labels = model.fit(D[np.ix_(train, train)]).labels_
    block = D[np.ix_(test, train)]
    labels, values = train_labels[block.argmin(axis=1)], []
    for row, label in zip(block, labels, strict=True):
        means = {k: row[train_labels == k].mean() for k in set(train_labels) - {-1}}
        own = means.pop(label, None)
        nearest = min(means.values())
        values.append(0 if own is None else (nearest - own) / max(nearest, own))
    same = labels[:, None] == train_labels
    included = (labels[:, None] >= 0) & (train_labels >= 0)
    expected = {
        "silhouette": np.mean(values),
        "dunn": block[included & ~same].min() / block[included & same].max() * np.mean(labels >= 0),
    }
    for name, value in expected.items():
        scorer = cluster_scorer(name, noise_label=-1)
        assert cross_val_score(model, D, scoring=scorer, cv=[(train, test)]) == pytest.approx(value)


@pytest.mark.parametrize("name", SCORES)
def test_discarding_most_rows_never_wins(name):
    data, truth = make_blobs(3000, centers=4, cluster_std=0.6, random_state=42)
    scorer = cluster_scorer(name, noise_label=-1)
    scores = [scorer(DBSCAN(eps), data, truth) for eps in (0.02, 0.03, 0.05, 0.5)]
    assert np.nanargmax(scores) == 3


def test_noise_rows_are_singletons_in_label_scores():
    labels = DBSCAN(0.3).fit_predict(SCALED)
    singletons = np.where(labels < 0, 1000 + np.arange(len(X)), labels)
    score = cluster_scorer("adjusted_rand", noise_label=-1)(DBSCAN(0.3), SCALED, Y)
    assert score == pytest.approx(metrics.adjusted_rand_score(Y, singletons))
