import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastclust import FuzzyCMeans, RoughCMeans, RoughFuzzyCMeans
from tests.fuzzy.models import MODELS


# The checks fit eight clusters to data that have fewer.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [FuzzyCMeans(), RoughCMeans(), RoughFuzzyCMeans(), MODELS["shadowed"](n_init=1)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "random seeding depends on row order"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
