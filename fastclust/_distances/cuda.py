"""Dense distances on a GPU, and the preprocessing of arrays that are already there."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._config import get_setting
from .._execution.cuda import Device, DeviceArray, import_kernels
from .._typing import Array
from .._validation.arrays import as_readonly_array, check_finite, get_float_dtype
from .._validation.device_arrays import DeviceMatrix, copy_to_host
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.cuda import layout
from ..kernels.distances import metrics
from .base import BlockFunction, Index, PairwiseDistances
from .dense import DenseDistances
from .magnitudes import SQUARE_EXPONENTS, MagnitudeRange
from .metric_specs import get_metric_spec, simplify_spec
from .preprocessing import Arrays, DistanceRequest
from .spec import Options

_METRIC_CODES = {
    metrics.Euclidean: layout.EUCLIDEAN,
    metrics.SquaredEuclidean: layout.SQUARED_EUCLIDEAN,
    metrics.UnitCosine: layout.UNIT_COSINE,
    metrics.Manhattan: layout.MANHATTAN,
}
_MAX_RANGE_BLOCKS = 1024
# For one block of threads: enough to amortize its start, and few enough for a short launch.
MAX_BLOCK_TERMS = 1 << 28


class Panels(NamedTuple):
    """Rows as the tile kernels read them, and half their squared norms."""

    values: DeviceArray
    norms: DeviceArray


def get_panel_size(n_features: int) -> int:
    return ceil_div(n_features, layout.CHUNK_FEATURES) * layout.CHUNK_SIZE


def count_scratch_panels(device: Device, X: DeviceArray, extra_row_bytes: int) -> int:
    """How many panels of X to hold at once, with ``extra_row_bytes`` for each of their rows."""
    panel_bytes = get_panel_size(X.shape[1]) * X.dtype.itemsize
    panel_bytes += layout.PANEL_ROWS * (extra_row_bytes + 16)
    return max(device.get_scratch_bytes() // int(panel_bytes), 1)


def allocate_panels(device: Device, count: int, n_features: int, dtype: np.dtype[Any]) -> Panels:
    what = f"A packed copy of {count * layout.PANEL_ROWS:,} rows"
    values = device.empty((count, get_panel_size(n_features)), dtype, what)
    return Panels(values, device.empty((count * layout.PANEL_ROWS,), dtype))


def pack_rows(
    device: Device,
    X: DeviceArray,
    rows: DeviceArray,
    centers: DeviceArray | None = None,
    codes: DeviceArray | None = None,
) -> Panels:
    """``X[rows] - centers[codes]``, in the dtype of ``centers``. The last row fills the padding."""
    if centers is None:
        centers = device.upload(np.zeros((1, X.shape[1]), X.dtype))
    if codes is None:
        codes = device.upload(np.zeros(1, np.intp))
    count = ceil_div(len(rows), layout.PANEL_ROWS)
    panels = allocate_panels(device, count, X.shape[1], centers.dtype)
    kernel = import_kernels("rows").pack_rows
    device.launch_threads(kernel, len(panels.norms), X, rows, centers, codes, *panels)
    return panels


def fill_distances(
    device: Device, metric_code: int, targets: Panels, sources: Panels, out: DeviceArray
) -> None:
    kernel = import_kernels("distances").fill_distances[targets.values.dtype.itemsize]
    tile_count = len(targets.values) * len(sources.values)
    device.launch(kernel, tile_count, metric_code, targets.values, sources.values, out)


@dataclass(frozen=True, eq=False, repr=False)
class CudaDistances(PairwiseDistances):
    """`DenseDistances` whose fused reductions run on ``device``. Generic ones run on the CPU.

    ``X`` and ``Y`` are both NumPy arrays or both `DeviceMatrix`.
    """

    metric: metrics.Metric
    X: Any
    Y: Any
    device: Device

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), len(self.Y)

    @property
    def metric_code(self) -> int:
        return _METRIC_CODES[type(self.metric)]

    @cached_property
    def device_arrays(self) -> tuple[DeviceArray, DeviceArray]:
        """X and Y on the device, which must be active."""

        def load(array: Any, name: str) -> DeviceArray:
            if isinstance(array, DeviceMatrix):
                return self.device.view(array.array)
            return self.device.upload(array, f"{name} of shape {array.shape}")

        X = load(self.X, "X")
        return X, (X if self.Y is self.X else load(self.Y, "Y"))

    @cached_property
    def on_host(self) -> DenseDistances:
        X = as_readonly_array(self.X)
        Y = X if self.Y is self.X else as_readonly_array(self.Y)
        return DenseDistances(self.metric, X, Y, **_get_common_fields(self))

    @property
    def pair_cost(self) -> float:
        return self.on_host.pair_cost

    def make_block_function(self, columns: Index) -> BlockFunction:
        return self.on_host.make_block_function(columns)


def _get_common_fields(distances: PairwiseDistances) -> dict[str, Any]:
    return {field.name: getattr(distances, field.name) for field in fields(PairwiseDistances)}


def move_to_selected_device(distances: PairwiseDistances) -> PairwiseDistances:
    """``distances`` on the GPU, if the ``device`` setting says so and the tile has a kernel."""
    if get_setting("device") == "cpu" or isinstance(distances, CudaDistances):
        return distances
    device = Device()
    if not (isinstance(distances, DenseDistances) and type(distances.metric) in _METRIC_CODES):
        return distances
    arguments = distances.metric, distances.X, distances.Y, device
    return CudaDistances(*arguments, **_get_common_fields(distances))


def _compute_device_magnitude_range(matrices: list[DeviceMatrix]) -> MagnitudeRange:
    """The largest magnitude is infinite unless all values are finite."""
    device, kernel = matrices[0].device, import_kernels("rows").find_magnitude_range
    smallest, largest = math.inf, 0.0
    with device.activate():
        for matrix in matrices:
            block_count = min(ceil_div(matrix.size, 16 * layout.THREAD_COUNT), _MAX_RANGE_BLOCKS)
            out = device.empty((max(block_count, layout.MIN_BLOCK_COUNT), 2), np.float64)
            device.launch(kernel, len(out), device.view(matrix.array.reshape(-1)), out)
            minima, maxima = out.copy_to_host().T
            smallest, largest = min(smallest, minima.min()), max(largest, maxima.max())
    return MagnitudeRange(float(smallest), float(largest))


class DeviceRequest(DistanceRequest):
    """A request whose passes over the arrays run on the GPU that holds them.

    Arrays that are not finite, or that need scaling, continue on the host.
    """

    def read_finite(self, dtype: np.dtype[Any]) -> tuple[Arrays, MagnitudeRange]:
        matrices = [matrix.astype(dtype) for matrix in self.arrays]
        magnitudes = _compute_device_magnitude_range(matrices)
        if magnitudes.largest < math.inf and magnitudes.select_exponent(SQUARE_EXPONENTS) == 0:
            return matrices, magnitudes
        on_host = self._replace(arrays=list(map(copy_to_host, matrices)))
        return DistanceRequest.read_finite(on_host, dtype)

    def normalize_rows(self, X: Any, name: str) -> tuple[Any, Array]:
        X = X.astype(get_float_dtype(*self.arrays))
        if _compute_device_magnitude_range([X]).largest == math.inf:
            check_finite(copy_to_host(X), name)
        device, kernel = X.device, import_kernels("rows").fill_unit_rows
        with device.activate():
            out = device.allocate(X.shape, self.compute_dtype, f"A normalized copy of {name}")
            is_zero = device.empty((len(X),), np.uint8)
            device.launch_threads(kernel, len(X), device.view(X.array), device.view(out), is_zero)
            return DeviceMatrix(out, device), is_zero.copy_to_host().view(np.bool_)

    def append_columns(self, X: Any, columns: Array) -> Any:
        return X.append_columns(columns)

    def create_distances(self, arrays: Arrays, tile: metrics.Metric = None, **fields: Any) -> Any:
        X, Y = arrays[0], arrays[-1]
        if not isinstance(X, DeviceMatrix):
            return super().create_distances(arrays, tile, **fields)
        fields |= {"dtype": self.dtype, "spec": self.spec}
        return CudaDistances(self.spec.tile, X, Y, X.device, **fields)


def can_score_on_device(X: Any, metric: Any, options: Options) -> bool:
    """Whether X is a `DeviceMatrix` that a score with this metric reads on its GPU."""
    if not isinstance(X, DeviceMatrix) or get_setting("client") is not None:
        return False
    options = {key: value for key, value in options.items() if key != "working_memory"}
    spec = get_metric_spec(metric, options)
    return spec is not None and simplify_spec(spec, options).has_device_kernels


def select_request_device(request: DistanceRequest) -> DistanceRequest:
    """For a request with a `DeviceMatrix`: put all its arrays on that GPU, or on the host."""
    arrays = request.arrays
    matrices = [array for array in arrays if isinstance(array, DeviceMatrix)]
    is_dense = all(isinstance(array, DeviceMatrix | np.ndarray) for array in arrays)
    if not (is_dense and request.spec.has_device_kernels):
        return request._replace(arrays=list(map(copy_to_host, arrays)))
    device = matrices[0].device

    def upload(array: Any) -> DeviceMatrix:
        if isinstance(array, DeviceMatrix):
            return array
        return DeviceMatrix(device.from_host(array.astype(get_float_dtype(array))), device)

    return DeviceRequest(*request._replace(arrays=list(map(upload, arrays))))
