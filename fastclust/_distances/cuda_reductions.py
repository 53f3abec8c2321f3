"""The matrix and the argmin of `CudaDistances`, in batches of the rows of X."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._execution.cuda import DeviceArray, import_kernels
from .._typing import Array
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.cuda.layout import EUCLIDEAN, PANEL_ROWS, UNIT_COSINE
from .cuda import (
    MAX_BLOCK_TERMS,
    CudaDistances,
    Panels,
    count_scratch_panels,
    fill_distances,
    get_panel_size,
    pack_rows,
)

_MIN_ARGMIN_BLOCKS = 1024


def _run_batches(
    distances: CudaDistances,
    task: Callable[[slice, Panels, Panels], None],
    rows: range,
    extra_row_bytes: int,
    description: str,
) -> None:
    """Call ``task(batch, targets, sources)``, where ``batch`` is a slice of ``rows``."""
    device, (X, Y) = distances.device, distances.device_arrays

    def pack(array: DeviceArray, indices: range) -> Panels:
        return pack_rows(device, array, device.upload(np.arange(indices.start, indices.stop)))

    def run_batch(start: int, stop: int) -> None:
        batch = slice(start * PANEL_ROWS, min(stop * PANEL_ROWS, len(rows)))
        is_whole = X is Y and len(rows[batch]) == len(Y)
        task(batch, sources if is_whole else pack(X, rows[batch]), sources)

    sources = pack(Y, range(len(Y)))
    max_size = count_scratch_panels(device, X, extra_row_bytes)
    panel_terms = PANEL_ROWS * sources.values.size
    device.run_ranges(
        run_batch, ceil_div(len(rows), PANEL_ROWS), panel_terms, max_size, description
    )


def fill_host_matrix(distances: CudaDistances, start: int, out: Array) -> Array:
    """Write the true distances from the rows from ``start`` on. ``out`` may exceed the GPU."""
    device = distances.device

    def fill_batch(batch: slice, targets: Panels, sources: Panels) -> None:
        block = device.empty(out[batch].shape, out.dtype, "A block of the distance matrix")
        fill_distances(device, distances.metric_code, targets, sources, block)
        block.copy_to_host(out[batch])

    with device.activate():
        rows = range(start, start + len(out))
        _run_batches(distances, fill_batch, rows, out[0].nbytes, "Distances")
    if distances.zero_diagonal:
        np.fill_diagonal(out[:, start:], 0)
    return distances.unscale(out)


def compute_device_matrix(distances: CudaDistances, start: int, stop: int) -> Any:
    """The distances from rows ``start:stop`` of a `DeviceMatrix`, as an array of its library."""
    device, shape = distances.X.device, (stop - start, distances.shape[1])

    def fill_batch(batch: slice, targets: Panels, sources: Panels) -> None:
        fill_distances(device, distances.metric_code, targets, sources, device.view(out[batch]))

    with device.activate():
        out = device.allocate(
            shape, distances.dtype, "A {:,} by {:,} distance matrix".format(*shape)
        )
        _run_batches(distances, fill_batch, range(start, stop), 0, "Distances")
        if distances.zero_diagonal:
            out.reshape(-1)[start :: shape[1] + 1] = 0
    return out


def find_cuda_argmin(distances: CudaDistances, n_jobs: int | None) -> tuple[Array, Array]:
    device, code = distances.device, distances.metric_code
    n_targets, n_sources = distances.shape
    indices, minima = np.empty(n_targets, np.intp), np.empty(n_targets)
    # The sources are searched in parts, so that a few targets keep the GPU busy too.
    source_panels = ceil_div(n_sources, PANEL_ROWS)
    part_count = ceil_div(_MIN_ARGMIN_BLOCKS, ceil_div(n_targets, PANEL_ROWS))
    max_part_size = MAX_BLOCK_TERMS // (PANEL_ROWS * get_panel_size(distances.X.shape[1]))
    part_size = max(min(source_panels // part_count, max_part_size), 1)
    part_count = ceil_div(source_panels, part_size)

    def search_batch(batch: slice, targets: Panels, sources: Panels) -> None:
        kernel = import_kernels("distances").find_nearest[targets.values.dtype.itemsize]
        shape, row_count = (part_count, len(targets.norms)), batch.stop - batch.start
        outputs = device.empty(shape, np.int32), device.empty(shape, np.float64)
        arguments = code, targets.values, sources.values, part_size, *outputs
        device.launch(kernel, part_count * len(targets.values), *arguments)
        offsets, values = (output.copy_to_host()[:, :row_count] for output in outputs)
        parts, columns = values.argmin(axis=0), np.arange(row_count)
        indices[batch] = parts * (part_size * PANEL_ROWS) + offsets[parts, columns]
        minima[batch] = values[parts, columns]

    with device.activate():
        _run_batches(distances, search_batch, range(n_targets), 12 * part_count, "Nearest rows")
    if code == EUCLIDEAN:
        minima = np.sqrt(minima)
    elif code == UNIT_COSINE:
        minima = np.minimum(minima / 2, 2)
    return indices, distances.unscale(minima)
