"""Figures that compare the values of K of a fitted `ConsensusClustering`."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from .._typing import Array
from ..consensus import ConsensusClustering
from ._consensus_samples import get_sample_labels, set_sample_labels
from ._heatmap import consensus_heatmap
from ._style import estimate_text_inches, get_axes, get_cluster_colors, select_evenly

_MAX_TRACKED_ROWS = 2000
_MAX_LISTED_KS = 12
_TITLES = {"pac": "PAC", "delta_area": "delta area", "reference_pac": "PAC of null data"}


def _get_model_axes(model: ConsensusClustering, ax: Axes | None) -> Axes:
    check_is_fitted(model, "results_")
    return get_axes(ax)


def consensus_cdf(model: ConsensusClustering, *, ax: Axes | None = None) -> Axes:
    """Draw the distribution of consensus values at each K. A stable K is flat in the middle.

    Parameters
    ----------
    model : ConsensusClustering
        A fitted estimator.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes
    """
    ax = _get_model_axes(model, ax)
    colors = plt.colormaps["viridis"](np.linspace(0, 0.9, len(model.results_)))
    listed_ks = {*select_evenly(np.array(list(model.results_)), _MAX_LISTED_KS), model.n_clusters_}
    for (k, result), color in zip(model.results_.items(), colors, strict=True):
        style: dict[str, Any] = {"color": color, "linewidth": 1.2}
        if k == model.n_clusters_:
            style = {"color": "crimson", "linewidth": 2.4, "zorder": 3}
        label = f"K={k}" if k in listed_ks else None
        ax.plot(np.linspace(0, 1, len(result.cdf)), result.cdf, label=label, **style)
    ax.axvspan(0.1, 0.9, color="0.95", zorder=0)
    ax.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="consensus", ylabel="fraction of pairs", title="CDF")
    ax.legend(fontsize="small", ncols=1 + len(listed_ks) // 4, loc="lower right")
    return ax


def consensus_scores(
    model: ConsensusClustering,
    scores: str | Sequence[str] = ("stability", "silhouette", "pac"),
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw scores against K, and mark the chosen K.

    Parameters
    ----------
    model : ConsensusClustering
        A fitted estimator.
    scores : str or list of str
        Keys of ``scores_``. Sampled ones get bars of two standard errors.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes
    """
    ax, table = _get_model_axes(model, ax), model.scores_
    for name in [scores] if isinstance(scores, str) else scores:
        if name not in table:
            raise ValueError(f"No score is named {name!r}. The choices are {list(table)}.")
        if np.isfinite(table[name]).any():
            error = table.get(f"{name}_error", np.zeros(1))
            bars = 2 * error if (error > 0).any() else None
            ax.errorbar(table["k"], table[name], bars, marker="o", label=_TITLES.get(name, name))
    ax.axvline(model.n_clusters_, color="crimson", linestyle=":", label="chosen K")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="K", title="Scores")
    ax.legend(fontsize="small")
    return ax


def _inherit_color_codes(labels: Array, previous_codes: Array) -> Array:
    """Give each cluster the color that most of its rows had at the previous K, if unassigned."""
    counts = np.zeros((labels.max() + 2, previous_codes.max() + 2))
    np.add.at(counts, (labels, previous_codes), 1)
    counts = counts[:-1, :-1]
    codes = np.full(labels.max() + 2, -1)
    while counts.any():
        cluster, code = np.unravel_index(counts.argmax(), counts.shape)
        codes[cluster] = code
        counts[cluster] = 0
        counts[:, code] = 0
    unassigned = np.flatnonzero(codes[:-1] < 0)
    codes[unassigned] = previous_codes.max() + 1 + np.arange(len(unassigned))
    return np.asarray(codes[labels])


def cluster_tracking(model: ConsensusClustering, *, ax: Axes | None = None) -> Axes:
    """Draw each sample's cluster at every K, to show how clusters split and regroup.

    Parameters
    ----------
    model : ConsensusClustering
        A fitted estimator.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes
    """
    ax, results = _get_model_axes(model, ax), list(model.results_.values())
    codes = [results[0].labels]
    for result in results[1:]:
        codes.append(_inherit_color_codes(result.labels, codes[-1]))
    rows = select_evenly(np.lexsort(codes[::-1]), _MAX_TRACKED_ROWS)
    image = get_cluster_colors(np.array([codes_at_k[rows] for codes_at_k in codes]))
    ax.imshow(image, aspect="auto", interpolation="nearest")
    ticks = select_evenly(np.arange(len(results)), 20)
    ax.set_yticks(ticks, [str(results[i].k) for i in ticks])
    set_sample_labels(ax.xaxis, get_sample_labels(results[0], rows), rotation=90)
    ax.set(xlabel=f"{len(model.labels_):,} samples", ylabel="K", title="Clusters across K")
    return ax


def consensus_overview(model: ConsensusClustering, *, ax: Any = None) -> Figure:
    """Draw the heatmap, the scores, the CDFs and the cluster tracking in one figure.

    Parameters
    ----------
    model : ConsensusClustering
        A fitted estimator.
    ax : array-like of four matplotlib Axes, optional

    Returns
    -------
    Figure
    """
    check_is_fitted(model, "results_")
    if ax is None:
        names = get_sample_labels(model.results_[model.n_clusters_], np.arange(len(model.labels_)))
        name_inches = min(estimate_text_inches(names), 3)
        ax = plt.subplots(2, 2, figsize=(11, 9 + 2 * name_inches), layout="constrained")[1]
    if np.size(ax) != 4:
        raise ValueError(f"ax must hold four Axes. Got {np.size(ax)}.")
    panels: Any = consensus_heatmap, consensus_scores, consensus_cdf, cluster_tracking
    for draw, panel in zip(panels, np.ravel(ax), strict=True):
        draw(model, ax=panel)
    return panel.figure  # type: ignore[no-any-return]
