"""The table of scores that `evaluate` and `cluster_scorer` accept."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from ._distance_scores import score_dbcv, score_dunn_indices, score_silhouettes
from ._held_out import score_held_out_dunn, score_held_out_silhouette
from ._supervised import formulas
from ._unsupervised.scatter import Scatter

type ScoreName = Literal[
    "silhouette",
    "dunn",
    "dbcv",
    "inertia",
    "calinski_harabasz",
    "davies_bouldin",
    "rand",
    "adjusted_rand",
    "fowlkes_mallows",
    "mutual_info",
    "normalized_mutual_info",
    "adjusted_mutual_info",
    "homogeneity",
    "completeness",
    "v_measure",
    "accuracy",
]


class ScoreSpec(NamedTuple):
    """Every property of one score.

    Attributes
    ----------
    compute : callable
        Takes what ``requires`` names.
    requires : {"distances", "centroids", "labels_true"}
        "distances": ``compute`` maps a `PartitionGroup` to a value for each partition.
        "centroids": it maps a `Scatter` to one value, and "labels_true" a `ContingencyTable`.
    is_default : bool
        Whether `evaluate` computes the score if it is not given any names.
    sign : {1, -1}
        The factor that makes higher values better.
    compares_clusters : bool
        Whether a score of X is NaN unless `has_enough_clusters`.
    noise_policy : {"scale", "scale_or_reject", "singletons", "none"}
        How a parameter search treats noise rows. "scale" penalizes the score of the other
        rows by their fraction. "scale_or_reject" also gives NaN if most rows are noise.
        "singletons" makes each noise row a cluster. "none" is for a score that already
        accounts for noise.
    compute_held_out : callable or None
        Maps `HeldOutDistances` to the score of test rows against the training clusters.
    """

    compute: Callable[[Any], Any]
    requires: Literal["distances", "centroids", "labels_true"]
    is_default: bool = False
    sign: Literal[1, -1] = 1
    compares_clusters: bool = True
    noise_policy: Literal["scale", "scale_or_reject", "singletons", "none"] = "scale"
    compute_held_out: Callable[[Any], float] | None = None


def _create_label_spec(compute: Callable[[Any], float], *, is_default: bool = False) -> ScoreSpec:
    return ScoreSpec(compute, "labels_true", is_default, noise_policy="singletons")


SCORES: dict[ScoreName, ScoreSpec] = {
    "silhouette": ScoreSpec(
        score_silhouettes, "distances", is_default=True, compute_held_out=score_held_out_silhouette
    ),
    "dunn": ScoreSpec(score_dunn_indices, "distances", compute_held_out=score_held_out_dunn),
    "dbcv": ScoreSpec(score_dbcv, "distances", noise_policy="none"),
    # Inertia falls faster than the fraction of included rows, so no factor offsets it.
    "inertia": ScoreSpec(
        attrgetter("within"),
        "centroids",
        is_default=True,
        sign=-1,
        compares_clusters=False,
        noise_policy="scale_or_reject",
    ),
    "calinski_harabasz": ScoreSpec(Scatter.compute_calinski_harabasz, "centroids", is_default=True),
    "davies_bouldin": ScoreSpec(
        Scatter.compute_davies_bouldin, "centroids", is_default=True, sign=-1
    ),
    "rand": _create_label_spec(formulas.compute_rand),
    "adjusted_rand": _create_label_spec(formulas.compute_adjusted_rand, is_default=True),
    "fowlkes_mallows": _create_label_spec(formulas.compute_fowlkes_mallows),
    # Singletons maximize the mutual information and the homogeneity.
    "mutual_info": ScoreSpec(formulas.compute_mutual_info, "labels_true"),
    "normalized_mutual_info": _create_label_spec(
        formulas.compute_normalized_mutual_info, is_default=True
    ),
    "adjusted_mutual_info": _create_label_spec(
        formulas.compute_adjusted_mutual_info, is_default=True
    ),
    "homogeneity": ScoreSpec(formulas.compute_homogeneity, "labels_true"),
    "completeness": _create_label_spec(formulas.compute_completeness),
    "v_measure": _create_label_spec(formulas.compute_v_measure),
    "accuracy": _create_label_spec(formulas.compute_accuracy),
}


def get_score_spec(name: str) -> ScoreSpec:
    if not isinstance(name, str) or name not in SCORES:
        raise ValueError(f"Unknown score {name!r}. The scores are {', '.join(SCORES)}.")
    return SCORES[name]


def list_scores(requires: str) -> list[ScoreName]:
    """The names of the scores that have this `ScoreSpec.requires`."""
    return [name for name, spec in SCORES.items() if spec.requires == requires]


def select_scores(
    names: str | Iterable[str] | None, available_inputs: set[str]
) -> dict[str, ScoreSpec]:
    """The named scores, or the default ones, given these values of `ScoreSpec.requires`."""
    if names is None:
        inputs = available_inputs or {"labels_true"}
        names = [
            name for name, spec in SCORES.items() if spec.is_default and spec.requires in inputs
        ]
    specs = {}
    for name in [names] if isinstance(names, str) else names:
        spec = specs[name] = get_score_spec(name)
        if spec.requires in available_inputs:
            continue
        if spec.requires == "labels_true":
            raise ValueError(f"The score {name!r} needs labels_true.")
        raise ValueError(f"The score {name!r} needs X to hold the samples' features.")
    return specs
