import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from fastclust.cluster._mixture import MixtureFitter, expand_features


@pytest.mark.parametrize("covariance_type", ["tied", "full"])
def test_bic_and_labels_match_sklearn(covariance_type):
    X, labels = make_blobs(3000, 3, cluster_std=[1, 1.5, 2], center_box=(-5, 5), random_state=3)
    fitter = MixtureFitter(X)
    mixture = fitter.fit_mixture(fitter.sum_statistics(labels), covariance_type)
    expected = GaussianMixture(3, covariance_type=covariance_type, tol=1e-6, random_state=0).fit(X)
    assert X.size * np.log(2 * np.pi) - 2 * mixture.bic == pytest.approx(expected.bic(X), abs=2)
    assert adjusted_rand_score(expected.predict(X), mixture.labels) > 0.98
    assert (mixture.labels == (mixture.coefficients @ expand_features(X)).argmax(axis=0)).all()


def test_merge_joins_the_halves_of_one_gaussian():
    X, labels = make_blobs(400, centers=[[0, 0], [8, 0]], random_state=0)
    fitter = MixtureFitter(X)
    split_labels = np.where((labels == 1) & (X[:, 1] > 0), 2, labels)
    merged = fitter.merge_components(fitter.sum_statistics(split_labels))
    np.testing.assert_allclose(merged, fitter.sum_statistics(labels), atol=1e-9)
