"""Clustering the resamples of in-memory data on a Dask cluster."""

from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from distributed import as_completed

from .._execution.progress import Progress
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..cluster._base import PreparedData
from ..kernels._compiler.arithmetic import ceil_div
from .job import ResamplingJob
from .local import label_resamples

_TASKS_PER_THREAD = 16  # So that the last task leaves the other threads little idle time.
_MAX_SCATTER_ATTEMPTS = 3


class _Payload(NamedTuple):
    data: PreparedData
    job: ResamplingJob


def _label_range(payload: _Payload, start: int, stop: int) -> Array:
    data, job = payload
    if not job.clusterer.holds_gil:  # Arrays arrive writable, which would recompile kernels.
        data = data._replace(values=as_readonly_array(data.values))
    return label_resamples(data, job, start, stop, n_jobs=1)


class RemoteResamples:
    """Sends the data to each worker once, for any number of ranges of resamples."""

    def __init__(
        self, client: Any, data: PreparedData, job: ResamplingJob, progress: Progress
    ) -> None:
        self._client, self._payload, self._progress = client, _Payload(data, job), progress
        self._scatter_payload()

    def _scatter_payload(self) -> None:
        (self._payload_future,) = self._client.scatter([self._payload], broadcast=True, hash=False)

    def __call__(self, start: int, stop: int, out: Array) -> None:
        """Fill ``out``, shape (n_ks, stop - start, n), as `label_resamples` does."""
        thread_count = max(1, sum(self._client.nthreads().values()))
        size = ceil_div(stop - start, _TASKS_PER_THREAD * thread_count)
        ranges = {first: min(first + size, stop) for first in range(start, stop, size)}
        for _ in range(_MAX_SCATTER_ATTEMPTS - 1):
            try:
                return self._gather_labels(ranges, start, out)
            except CancelledError:
                # Dask reruns a dead worker's tasks, but cannot recompute the data's last copy.
                self._client.wait_for_workers(1)
                self._scatter_payload()
        return self._gather_labels(ranges, start, out)

    def _gather_labels(self, ranges: dict[int, int], start: int, out: Array) -> None:
        """Run the ranges, and remove each as its labels arrive."""
        submit = self._client.submit
        pending = {
            submit(_label_range, self._payload_future, *bounds, pure=False): bounds
            for bounds in ranges.items()
        }
        try:
            for future in as_completed(pending, loop=self._client.loop):
                first, stop = pending.pop(future)
                out[:, first - start : stop - start] = future.result()
                del ranges[first]
                self._progress.advance(stop - first)
        finally:
            if pending:
                self._client.cancel(list(pending))
