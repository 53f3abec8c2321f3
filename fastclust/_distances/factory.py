"""From the caller's X, Y and metric to the object that produces their distances."""

from typing import Any

from .._config import get_setting
from .._validation.arrays import as_numeric, is_sparse
from .._validation.device_arrays import DeviceMatrix, copy_to_host
from .base import PairwiseDistances
from .cuda import DeviceRequest, move_to_selected_device, select_request_device
from .dot_products import enable_dot_product_expansion
from .encoding import encode_tables
from .metric_specs import SPECS_BY_NAME, check_metric_name, get_metric_spec, simplify_spec
from .preprocessing import DistanceRequest
from .sparse import create_sparse_distances
from .spec import Options
from .streamed import StreamedDistances, should_stream


def _read_matrix(X: Any, name: str) -> Any:
    return X if isinstance(X, DeviceMatrix) else as_numeric(X, name, accept_sparse=True)


def _create_request(
    X: Any, Y: Any, metric: Any, options: Options, n_jobs: int | None
) -> DistanceRequest | None:
    spec = get_metric_spec(metric, options)
    if spec is None:
        check_metric_name(metric, options)
        return None
    arrays = [X] if Y is None or Y is X else [X, Y]
    if spec.encoded_name:
        arrays = encode_tables(list(map(copy_to_host, arrays)), metric)[0]
        spec = SPECS_BY_NAME[spec.encoded_name]
    arrays[0] = _read_matrix(arrays[0], "X")
    if len(arrays) > 1:
        arrays[1] = _read_matrix(arrays[1], "Y")
    if arrays[0].shape[1] != arrays[-1].shape[1]:
        raise ValueError(
            "Incompatible dimension for X and Y matrices: "
            f"X.shape[1] == {arrays[0].shape[1]} while Y.shape[1] == {arrays[-1].shape[1]}"
        )
    if not spec.accepts_sparse and any(map(is_sparse, arrays)):
        if spec.is_in_sklearn:
            return None
        raise TypeError(f"metric={metric!r} requires dense input; got a sparse matrix.")
    dtype = spec.get_dtype(*arrays)
    request = DistanceRequest(simplify_spec(spec, options), arrays, options, dtype, n_jobs)
    if isinstance(arrays[0], DeviceMatrix) or isinstance(arrays[-1], DeviceMatrix):
        return select_request_device(request)
    return request


def _preprocess(request: DistanceRequest) -> PairwiseDistances | None:
    if any(map(is_sparse, request.arrays)):
        return create_sparse_distances(request)
    return request.preprocess()


def create_pairwise_distances(
    X: Any, Y: Any, metric: Any, options: Options, n_jobs: int | None
) -> PairwiseDistances | None:
    """The distances from X to Y (None for X itself); None if scikit-learn must compute them."""
    request = _create_request(X, Y, metric, options, n_jobs)
    return None if request is None else _preprocess(request)


def create_all_pairs_distances(
    X: Any, Y: Any, metric: Any, options: Options, n_jobs: int | None
) -> PairwiseDistances | StreamedDistances | None:
    """`create_pairwise_distances` in the fastest form for a matrix or an argmin."""
    request = _create_request(X, Y, metric, options, n_jobs)
    if request is None:
        return None
    if isinstance(request, DeviceRequest) or get_setting("device") == "cuda":
        distances = _preprocess(request)
        return None if distances is None else move_to_selected_device(distances)
    if should_stream(request.arrays[0], request.arrays[-1], request.spec):
        return StreamedDistances.from_request(request)
    distances = _preprocess(request)
    return None if distances is None else enable_dot_product_expansion(distances, n_jobs)
