import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fastclust import ConsensusClustering
from tests.fuzzy.models import IRIS, MODELS

FRAME = pd.DataFrame(IRIS, columns=list("abcd"))
ESTIMATORS = {name: make(3, random_state=0) for name, make in MODELS.items()} | {
    name: ConsensusClustering([2, 3], clusterer=name, n_resamples=20, random_state=0)
    for name in ("kmeans", "average", "pam", "rfcm")
}


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.partition(".")[0] in ("builtins", "numpy", "fastclust"), (module, name)
        assert not module.startswith("fastclust.kernels"), (module, name)
        return super().find_class(module, name)


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
def test_fitted_state_is_plain_and_survives(estimator):
    model = clone(estimator).fit(FRAME)
    restored = PlainUnpickler(io.BytesIO(pickle.dumps(model))).load()
    assert_equal(restored.predict(FRAME), model.predict(FRAME))
    if hasattr(model, "results_"):
        assert_equal(restored.results_[3].matrix(), model.results_[3].matrix())
    else:
        assert_equal(vars(restored), vars(model))
    twin = clone(restored)
    with pytest.raises(NotFittedError):
        twin.predict(FRAME)
    assert np.array_equal(twin.fit(FRAME).labels_, model.labels_)
