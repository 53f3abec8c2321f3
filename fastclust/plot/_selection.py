"""The scores of `select_k` and of `search_parameters`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .._typing import Array
from ..selection._result import Selection
from ..selection._search_result import ParameterSearch, format_parameters
from ._candidates import format_candidates, get_varying_parameters
from ._style import (
    LITERAL,
    add_legend,
    get_axes,
    get_cluster_colors,
    select_evenly,
    set_column_labels,
)

# Every score that can be drawn. Its position here selects its color.
_TITLES = {
    "silhouette": "silhouette",
    "calinski_harabasz": "Calinski-Harabasz",
    "davies_bouldin": "Davies-Bouldin",
    "gap": "gap",
    "elbow": "elbow",
    "inertia": "inertia",
    "dbcv": "DBCV",
    "auto": "auto",
    "stability": "stability",
    "separation": "separation",
}
# The scores that are at most 1, whose size means something by itself.
_BOUNDED_SCORES = {"silhouette", "dbcv", "stability", "separation", "auto"}
_MAX_TICKS = 30


def _get_errors(table: dict[str, Array], name: str) -> Array:
    if f"{name}_low" in table:
        return np.asarray((table[f"{name}_high"] - table[f"{name}_low"]) / 2)
    return table.get(f"{name}_error", np.zeros(len(table[name])))


def _scale_score(name: str, values: Array, errors: Array) -> tuple[Array, Array, str]:
    """Scale an unbounded score to a maximum of 1. Zero stays zero, so ratios are preserved."""
    title = _TITLES[name]
    if name in _BOUNDED_SCORES or np.isnan(values).all():
        return values, errors, title
    if name == "davies_bouldin":
        best = np.nanmin(values)
        ratios = np.divide(best, values, out=np.ones(len(values)), where=values != best)
        return ratios, errors, f"{_format_number(best)} / {title}"
    scale = np.nanmax(np.abs(values)) or 1
    return values / scale, errors / scale, f"{title} / {_format_number(scale)}"


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def _set_candidate_axis(ax: Axes, search: ParameterSearch) -> tuple[Array, Array]:
    """Each candidate's x, and an order in which -1 separates the curve's segments."""
    title, texts = format_candidates(search)
    ax.set_xlabel(title, **LITERAL)
    names = get_varying_parameters(search)
    if len(names) == 1 and (x := search.scores[f"param_{names[0]}"]).dtype.kind in "iuf":
        if x.min() > 0 and x.max() >= 30 * x.min():
            ax.set_xscale("log")
        return x, np.argsort(x, kind="stable")
    x = np.arange(len(texts))
    ticks = select_evenly(x, _MAX_TICKS)
    set_column_labels(ax, ticks, [texts[i] for i in ticks])
    # The last parameter varies fastest, and a curve does not connect values of the others.
    keys = [repr([params.get(name) for name in names[:-1]]) for params in search.params]
    return x, np.insert(x, [i for i in x[1:] if keys[i] != keys[i - 1]], -1)


def selection_scores(
    result: Selection | ParameterSearch,
    ax: Axes | None = None,
    *,
    scores: str | Sequence[str] | None = None,
) -> Axes:
    """Draw scores against K or a parameter. A star marks each one's choice, a ring a runner-up.

    Parameters
    ----------
    result : Selection or ParameterSearch
        From `select_k` or `search_parameters`.
    ax : matplotlib Axes, optional
    scores : str or list of str, optional
        The default is all. One score is drawn in its own units, as are those that cannot
        exceed 1, such as the silhouette. Any other is drawn as a ratio to its greatest value,
        or for Davies-Bouldin as the least value over it. The legend gives the factors.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclust import plot, select_k
    >>> plot.selection_scores(select_k(load_iris().data, random_state=0)).get_title()
    'K=2 by silhouette'
    """
    table = result.scores
    available = [name for name in _TITLES if name in table]
    names = available if scores is None else [scores] if isinstance(scores, str) else list(scores)
    if not names or not set(names) <= set(available):
        raise ValueError(f"scores must be among {available}; got {scores!r}.")
    ax = get_axes(ax)
    if isinstance(result, ParameterSearch):
        x, order = _set_candidate_axis(ax, result)
        keys, runners_up = np.arange(len(x)), {}
        selected_x, choice = x[result.best_index], format_parameters(result.best_params)
    else:
        x, order = table["k"], np.arange(len(table["k"]))
        keys, runners_up = x, result.runners_up
        selected_x, choice = result.n_clusters, f"K={result.n_clusters}"
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_xlabel("K")

    entries: list[tuple[Artist, str]] = []
    low, high = 0.0, 0.5 if _BOUNDED_SCORES.intersection(names) else 0.0
    for index, name in enumerate(names):
        values = np.where(np.isfinite(table[name]), table[name], np.nan)
        errors, label = _get_errors(table, name), _TITLES[name]
        if len(names) > 1:
            values, errors, label = _scale_score(name, values, errors)
        if f"{name}_low" in table:
            label += " (estimated)"
        style: dict[str, Any] = {"color": get_cluster_colors(list(_TITLES).index(name))}
        curve = ax.errorbar(
            x[order],
            np.where(order < 0, np.nan, values[order]),
            errors[order] if errors.any() else None,
            marker=".",
            linewidth=2.4 if name == result.criterion else 1.2,
            **style,
        )
        entries.append((curve.lines[0], label))
        is_best, is_runner_up = (
            keys == result.best.get(name),
            np.isin(keys, runners_up.get(name, ())),
        )
        size = 11 + 2 * (len(names) - 1 - index)  # Scores that agree draw their markers nested.
        ax.plot(x[is_best], values[is_best], "*", markersize=size, zorder=3, **style)
        ax.plot(x[is_runner_up], values[is_runner_up], "o", markersize=9, fillstyle="none", **style)
        low, high = np.nanmin([low, *values - errors]), np.nanmax([high, *values + errors])

    ax.set_ylabel("score" if len(names) > 1 else entries.pop()[1])
    entries.append((Line2D([], [], ls="", marker="*", ms=11, color="0.3"), "best for this score"))
    if any(runners_up.get(name) for name in names):
        ring = Line2D([], [], ls="", marker="o", ms=9, fillstyle="none", color="0.3")
        entries.append((ring, "runner-up"))
    span, legend_row_count = (high - low) or 1, (len(entries) + 1) // 2
    ax.set_ylim(low - 0.05 * span, high + 0.05 * span)
    ax.set_yticks(
        [tick for tick in ax.get_yticks() if low - 0.05 * span <= tick <= high + 0.05 * span]
    )
    legend_fraction = min((0.15 + 0.2 * legend_row_count) * ax.figure.dpi / ax.bbox.height, 0.6)
    ax.set_ylim(top=low + 1.05 * span / (1 - legend_fraction))
    ax.axvline(selected_x, ymax=1 - legend_fraction, color="0.4", linestyle=":", zorder=0)
    add_legend(ax, entries, loc="upper center", ncols=2, columnspacing=1)
    ax.set_title(f"{choice} by {_TITLES.get(result.criterion, result.criterion)}", **LITERAL)
    return ax
