"""Label scores from their definitions, in exact or 50-digit arithmetic."""

from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import permutations
from math import comb

import numpy as np


def adjusted_mutual_info(a, b):
    with localcontext(prec=50):
        n, sizes_a, sizes_b = len(a), Counter(a), Counter(b)

        def term(both, first, second):
            return both * (Decimal(both * n) / (first * second)).ln() / n

        cells = Counter(zip(a, b, strict=True))
        mutual = sum(term(both, sizes_a[i], sizes_b[j]) for (i, j), both in cells.items())
        mean = sum(term(size, size, size) for size in [*sizes_a.values(), *sizes_b.values()]) / 2
        chance = sum(
            term(both, x, y) * comb(x, both) * comb(n - x, y - both) / comb(n, y) * (i * j)
            for x, i in Counter(sizes_a.values()).items()
            for y, j in Counter(sizes_b.values()).items()
            for both in range(1, min(x, y) + 1)
        )
        return float((mutual - chance) / (mean - chance))


def accuracy(a, b):
    few, many = sorted([list(a), list(b)], key=lambda labels: len(set(labels)))
    cells, names = Counter(zip(few, many, strict=True)), list(set(few))
    return max(
        sum(cells[pair] for pair in zip(names, partners, strict=True))
        for partners in permutations(set(many), len(names))
    ) / len(few)


def _to_decimal(fraction):
    return Decimal(fraction.numerator) / fraction.denominator


def _compute_log(ratio):
    if abs(ratio - 1) < 1e-30:
        return ratio - 1
    with localcontext(prec=60):
        return Fraction(_to_decimal(ratio).ln())


def _compute_expected_information(first, second, total):
    """One pair of clusters' term. One of the sizes, or its complement, must be small."""
    if min(first, total - first) > min(second, total - second):
        first, second = second, first
    denominator = comb(total, first)
    return sum(
        Fraction(both * comb(second, both) * comb(total - second, first - both), denominator)
        * _compute_log(Fraction(both * total, first * second))
        for both in range(max(1, first + second - total), min(first, second) + 1)
    ) / Fraction(total)


def compute_weighted_scores(a, b, weights):
    """Scores as fractions, by function name, for positive weights."""
    weights = [Fraction(weight) for weight in np.asarray(weights, float)]
    cells, sizes_a, sizes_b, total = Counter(), Counter(), Counter(), sum(weights)
    for i, j, weight in zip(a, b, weights, strict=True):
        cells[i, j] += weight
        sizes_a[i] += weight
        sizes_b[j] += weight
    pairs = [[0, 0], [0, -sum(weight * min(weight, 1) for weight in weights)]]
    for (i, j), count in cells.items():
        for (other_i, other_j), other_count in cells.items():
            pairs[int(i == other_i)][int(j == other_j)] += count * other_count
    (neither, second), (first, both) = pairs
    pair_count = neither + second + first + both
    chance = (both + first) * (both + second) / pair_count
    entropy_a, entropy_b = (
        sum(size * _compute_log(total / size) for size in sizes.values()) / total
        for sizes in (sizes_a, sizes_b)
    )
    mutual = sum(
        count / total * _compute_log(count * total / (sizes_a[i] * sizes_b[j]))
        for (i, j), count in cells.items()
    )
    square = both**2 / ((both + first) * (both + second))
    scores = {
        "pair_confusion_matrix": pairs,
        "rand_score": (both + neither) / pair_count,
        "adjusted_rand_score": (both - chance) / (both + Fraction(first + second, 2) - chance),
        "fowlkes_mallows_score": Fraction(_to_decimal(square).sqrt()),
        "mutual_info_score": mutual,
        "homogeneity_score": mutual / entropy_a,
        "completeness_score": mutual / entropy_b,
        "v_measure_score": 2 * mutual / (entropy_a + entropy_b),
        "normalized_mutual_info_score": 2 * mutual / (entropy_a + entropy_b),
    }
    sample_count = sum(max(weight, 1) for weight in weights)
    margins = [
        [round(size * sample_count / total) for size in sizes.values()]
        for sizes in (sizes_a, sizes_b)
    ]
    if any(sum(margin) - max(margin) < 1000 for margin in margins):
        expected = sum(
            _compute_expected_information(x, y, round(sample_count))
            for x in margins[0]
            for y in margins[1]
        )
        mean = (entropy_a + entropy_b) / 2
        scores["adjusted_mutual_info_score"] = (mutual - expected) / (mean - expected)
    return scores
