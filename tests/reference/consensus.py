"""Consensus statistics from whole matrices. In runs, -1 is noise and -2 is not drawn."""

import numpy as np


def counts(runs):
    together = sum((run[:, None] == run) & (run >= 0) for run in runs)
    drawn = sum(np.outer(run > -2, run > -2).astype(int) for run in runs)
    return together, drawn


def matrix(runs):
    together, drawn = counts(runs)
    M = together / np.maximum(drawn, 1)
    np.fill_diagonal(M, 1)
    return M


def pair_scores(runs):
    values = matrix(runs)[np.triu(counts(runs)[1] > 0, 1)]
    return {
        "pac": np.mean((values > 0.1) & (values <= 0.9)),
        "sharpness": np.mean(4 * (values - 0.5) ** 2),
        "area": 1 - values.mean(),
        "cdf": np.array([np.mean(values <= edge / 100) for edge in range(101)]),
    }


def z(runs, labels):
    together, drawn = counts(runs)
    same = labels[:, None] == labels
    within, between = np.triu(same, 1), np.triu(~same, 1)
    xw, xb, nw, nb = (
        table[part].sum() for table in (together, drawn) for part in (within, between)
    )
    p = (xw + xb) / (nw + nb)
    return (xw / nw - xb / nb) / np.sqrt(p * (1 - p) * (1 / nw + 1 / nb))


def cluster_stability(runs, labels):
    def best_match(run, cluster):
        members = set(np.flatnonzero((labels == cluster) & (run > -2)))
        found = [set(np.flatnonzero(run == label)) for label in set(run[run >= 0])]
        return max(len(members & f) / len(members | f) for f in found) if members else np.nan

    return [np.nanmean([best_match(run, c) for run in runs]) for c in range(labels.max() + 1)]


def item_consensus(M, labels):
    others = ~np.eye(len(M), dtype=bool)
    members = [others & (labels == c) for c in range(labels.max() + 1)]
    with np.errstate(invalid="ignore"):  # A singleton has no other members.
        return np.column_stack([(M * m).sum(axis=1) / m.sum(axis=1) for m in members])
