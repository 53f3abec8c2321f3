"""What a released version pickled opens whole. A file is named after its commit."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

PATHS = sorted((Path(__file__).parent / "data").glob("*.pkl"))


@pytest.fixture(params=PATHS, ids=lambda path: path.stem)
def saved(request):
    return pickle.loads(request.param.read_bytes())


def test_models_predict_as_they_did(saved):
    assert saved["models"]
    for name, model in saved["models"].items():
        for version in model, pickle.loads(pickle.dumps(model)):
            assert_array_equal(version.predict(saved["X"]), saved["expected"][name], err_msg=name)
    probabilities = saved["models"]["rfcm"].predict_proba(saved["X"])
    assert_allclose(probabilities, saved["expected"]["rfcm_proba"], atol=1e-12)


def test_models_have_every_attribute_of_a_new_fit(saved):
    for name, model in saved["models"].items():
        refitted = clone(model).fit(saved["X"])
        assert repr(refitted) == repr(model)
        public = [attribute for attribute in vars(refitted) if not attribute.startswith("_")]
        assert [attribute for attribute in public if not hasattr(model, attribute)] == [], name


def test_result_selection_and_scorer_give_their_values(saved):
    expected = saved["expected"]
    assert_array_equal(saved["result"].matrix(slice(0, 20)), expected["matrix"])
    assert saved["result"].item_consensus.shape == (len(saved["X"]), saved["result"].k)
    assert_array_equal(saved["selection"].labels, expected["selection"])
    assert f"n_clusters={saved['selection'].n_clusters}" in repr(saved["selection"])
    score = saved["scorer"](saved["models"]["fcm"], saved["X"])
    assert score == pytest.approx(expected["scorer"], rel=1e-12)


def test_get_model_works_where_the_data_was_saved(saved):
    X = saved["X"]
    models = [model for model in saved["models"].values() if hasattr(model, "results_")]
    assert models
    for model in models:
        assert (model.get_model().predict(X) == model.labels_).mean() > 0.95
        other_k = next(k for k in model.results_ if k != model.n_clusters_)
        if model.clusterer != "pam" and model.get_model().cluster_centers_ is not None:
            with pytest.raises(ValueError, match="saved object does not hold"):
                model.get_model(other_k)
        else:
            assert model.get_model(other_k).transform(X).shape == (len(X), other_k)
    with pytest.raises(ValueError, match="Call select_k again"):
        saved["selection"].get_model()


def test_results_print_and_convert_to_frames(saved):
    for result in saved["result"], saved["selection"]:
        assert f"for {len(saved['X']):,} rows" in str(result)
        assert "<table>" in result._repr_html_()
        assert_array_equal(result.to_frame("labels")["labels"], result.labels)
