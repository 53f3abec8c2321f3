"""Checks of what a figure shows once it is laid out."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text

# As math text, each would fail to parse.
LONG_NAMES = np.array([rf"_type {i:02} $\undefined{{$ <activated> cells" for i in range(25)])


def get_texts(artists):
    return [artist.get_text() for artist in artists]


def render_texts(ax):
    """Every text in the figure. Asserts that the figure's contents are within its bounds."""
    figure = ax.figure
    figure.draw_without_rendering()
    bounds = figure.get_tightbbox()
    assert (bounds.min >= -0.02).all()
    assert (bounds.max <= figure.get_size_inches() + 0.02).all()
    return set(get_texts(figure.findobj(Text)))


def assert_no_overlap(texts):
    boxes = [Text.get_window_extent(text).padded(-1) for text in texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
