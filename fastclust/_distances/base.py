"""The interface that every reduction reads distances through."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._execution.threads import run_ranges
from .._typing import Array
from .spec import GENERIC_SPEC, MetricSpec

type Index = Array | slice
type BlockFunction = Callable[[Index], Array]

ALL_ROWS = slice(None)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PairwiseDistances(ABC):
    """An immutable producer of blocks of the distances from the rows of X to those of Y."""

    dtype: np.dtype[Any]  # Of scikit-learn's distances.
    exponent: int = 0  # True distances are the computed ones times 2**exponent.
    spec: MetricSpec = GENERIC_SPEC  # The identities that hold for the preprocessed rows.
    resolution: float = 0.0  # Distances up to this may be rounding errors of 0.
    zero_diagonal: bool = False  # Whether a matrix needs zeros that the formula does not give.
    zero_rows: Array | None = None  # A mask of rows computed to be at distance 1 from themselves.

    is_thread_safe = True

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def pair_cost(self) -> float:
        """The approximate time for one distance, in nanoseconds."""

    @abstractmethod
    def make_block_function(self, columns: Index) -> BlockFunction:
        """A function from rows to their computed distances to ``columns``, as a C array."""

    def check_block(self, block: Array, minimum: float, total: float) -> None:  # noqa: B027
        """Validate distances that the caller gave, from their minimum and a sum of all."""

    def remove_saturation(self, exponent: int) -> Self:
        """If these distances saturate, an unbounded copy in units of ``2**exponent``."""
        return self

    def unscale(self, distances: Array) -> Array:
        """Convert computed distances to true ones, in place."""
        if self.exponent:
            with np.errstate(over="ignore"):
                np.ldexp(distances, self.exponent, out=distances)
        return distances

    def run_row_blocks(
        self,
        task: Callable[[int, int], Any],
        n_rows: int,
        n_columns: int,
        n_jobs: int | None,
        description: str,
    ) -> list[Any]:
        """Run ``task`` on ranges of rows whose blocks take a few megabytes."""
        cost = n_columns * max(self.pair_cost, 50 if n_rows * n_columns > 2**23 else 0)
        n_threads = n_jobs if self.is_thread_safe else 1
        return run_ranges(task, n_rows, cost, n_threads, multiple=8, description=description)
