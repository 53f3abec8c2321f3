"""`MetricSpec`: every property of a named metric. The rows are in `table`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._validation.arrays import get_float_dtype
from ..kernels.distances.metrics import Metric

if TYPE_CHECKING:
    from .base import PairwiseDistances
    from .preprocessing import DistanceRequest

type Options = Mapping[str, Any]

FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True, eq=False)
class MetricSpec:
    """A metric's interface, its preprocessing, and the identities that faster algorithms use."""

    name: str
    tile: Metric = None  # The formula that kernels apply to preprocessed rows.
    preprocess: Callable[[DistanceRequest], PairwiseDistances | None] | None = None

    # Interface.
    aliases: tuple[str, ...] = ()
    options: Mapping[str, Callable[[Any], bool]] = field(default_factory=dict)  # Value tests.
    # From options to the name of a metric that gives the same distances without them.
    find_equivalent: Callable[[Options], str | None] | None = None
    fitted_option: str | None = None  # Estimated from X unless the caller passes it.
    encoded_name: str | None = None  # The row that takes over after `encode_samples`.
    is_public: bool = True
    is_in_sklearn: bool = True
    keeps_float32: bool = False  # As scikit-learn does, in a matrix and in an argmin.
    argmin_keeps_float32: bool = False
    accepts_sparse: bool = False
    allows_nan: bool = False  # If so, the tile has a field ``undefined``: see `NanEuclidean`.
    has_centroids: bool = True  # Whether Euclidean scores of the same X are meaningful.
    is_correlation: bool = False
    is_discrete: bool = False  # Whether it compares categories or counts.
    has_device_kernels: bool = False  # Whether CUDA kernels do its preprocessing too.
    is_streamable: bool = True  # Whether row blocks can be preprocessed independently.

    # Preprocessing.
    is_angular: bool = False  # The cosine distance, after any ranking and centering.
    ranks_rows: bool = False
    min_packed_features: int | None = None  # Boolean rows this long are packed into bits.
    norm_order: float | None = None  # The tile is this norm of x - y, to the power ``degree``.
    degree: int = 1  # Scaling the rows by c scales the distances by c**degree.

    # The tile.
    feature_cost: float = 1  # Relative to the Euclidean tile.
    sparse_tile: Metric = None  # Its ``from_squared`` finishes the sparse kernel's sum.
    defined_tile: Metric = None  # For scores and argmin, if ``tile`` gives NaN for equal rows.
    is_euclidean: bool = False  # Of the preprocessed rows, which may be a transform of X.
    centroid_factor: float | None = None  # The tile is this multiple of the squared Euclidean.

    # The inputs on which `warmup` compiles it.
    warmup_options: Options = field(default_factory=dict)
    warmup_features: tuple[int, ...] = (1, 2, 32)

    @property
    def is_l1(self) -> bool:
        return self.norm_order == 1

    @property
    def is_norm(self) -> bool:
        """Whether the distance is a norm of ``x - y``, and so is Manhattan in one dimension."""
        return self.norm_order is not None and self.degree == 1

    def get_dtype(self, *arrays: Any) -> np.dtype[Any]:
        """The dtype of the distances among ``arrays``."""
        return get_float_dtype(*arrays) if self.keeps_float32 else FLOAT64

    def should_pack_bits(self, array: Any) -> bool:
        """Whether ``array`` is preprocessed as booleans, without conversion to floats."""
        minimum = self.min_packed_features
        return bool(minimum is not None and array.dtype == np.bool_ and array.shape[1] >= minimum)


# Describes distances to which no identity applies.
GENERIC_SPEC = MetricSpec("generic")
