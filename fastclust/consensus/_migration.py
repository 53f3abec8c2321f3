"""Upgrading the pickled state of `ConsensusClustering` from earlier releases."""

import math
from typing import Any

from .._resampling.clusterers import resolve_clusterer
from ..cluster._model import ModelInput
from ..cluster._model_source import ModelSource


def migrate_state(state: dict[str, Any]) -> dict[str, Any]:
    """Replace the predictor of the selected K, ``_assigner``, by a `ModelSource`."""
    if "_assigner" not in state:
        return state
    state = {"p_value_": math.nan} | state
    assigner, k = state.pop("_assigner"), state["n_clusters_"]
    state["_model_source"] = ModelSource(
        input=ModelInput(
            feature_names=state.get("feature_names_in_"),
            feature_count=state["n_features_in_"] if assigner["transformer"] is None else None,
            transformer=assigner["transformer"],
            encoding=None,
            metric=assigner["metric"],
            metric_options={},
            takes_affinities=assigner["affinities"],
        ),
        selected_k=k,
        prototypes={} if assigner["centroids"] is None else {k: assigner["centroids"]},
        training_rows=assigner["members"],
        has_medoids=resolve_clusterer(state["clusterer"]).has_medoids,
    )
    return state
