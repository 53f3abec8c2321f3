"""CuPy arrays and PyTorch CUDA tensors: the one place that calls either library."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._config import config_context
from .._execution.cuda import Device, DeviceArray, NativeArray
from .._typing import Array
from .containers import is_instance_of

_HOST_TYPES = np.ndarray, list, type(None)


def is_device_array(value: Any) -> bool:
    return type(value) not in _HOST_TYPES and (
        is_instance_of(value, "cupy", "ndarray")
        or (is_instance_of(value, "torch", "Tensor") and value.is_cuda)
    )


def copy_to_host(value: Any) -> Any:
    """A NumPy copy of a device array or a `DeviceMatrix`; any other value unchanged."""
    if isinstance(value, DeviceMatrix):
        value = value.array
    if not is_device_array(value):
        return value
    if is_instance_of(value, "cupy", "ndarray"):
        return value.get()
    is_bfloat16 = value.dtype == sys.modules["torch"].bfloat16  # NumPy has no such dtype.
    return (value.double() if is_bfloat16 else value).numpy(force=True)


class LibraryDevice(Device, ABC):
    """The GPU that holds ``array``, with the allocator and the array type of its library."""

    def __init__(self, library: Any, array: NativeArray) -> None:
        super().__init__()
        self.library, self.location = library, array.device

    @abstractmethod
    def convert(self, array: NativeArray, dtype: DTypeLike) -> NativeArray:
        """``array`` on this device, in C order, copied only if it must be."""

    def view(self, array: NativeArray) -> DeviceArray:
        return self.cuda.as_cuda_array(array, sync=False)

    def from_host(self, array: Array) -> NativeArray:
        with self.activate():
            copy = self.allocate(array.shape, array.dtype, "The result")
            self.view(copy).copy_to_device(np.ascontiguousarray(array))
            return copy


class _CupyDevice(LibraryDevice):
    def _select(self) -> AbstractContextManager[Any]:
        return self.library.cuda.Device(self.location.id)  # type: ignore[no-any-return]

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NativeArray:
        return self.library.empty(shape, dtype)

    def _is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)

    def convert(self, array: NativeArray, dtype: DTypeLike) -> NativeArray:
        return self.library.asarray(array, dtype, order="C")


class _TorchDevice(LibraryDevice):
    def _get_dtype(self, dtype: DTypeLike) -> Any:
        return getattr(self.library, np.dtype(dtype).name)

    def _select(self) -> AbstractContextManager[Any]:
        return self.library.cuda.device(self.location)  # type: ignore[no-any-return]

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NativeArray:
        return self.library.empty(shape, dtype=self._get_dtype(dtype), device=self.location)

    def _is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, self.library.OutOfMemoryError)

    def convert(self, array: NativeArray, dtype: DTypeLike) -> NativeArray:
        return array.detach().to(self.location, self._get_dtype(dtype)).contiguous()


class DeviceMatrix:
    """A non-empty real matrix on a GPU. ``dtype`` is that of its distances' preprocessing.

    Code without a CUDA kernel reads it through ``__array__``, which copies it to the host.
    """

    ndim = 2

    def __init__(self, array: NativeArray, device: LibraryDevice) -> None:
        self.array, self.device = array, device
        self.shape: tuple[int, ...] = tuple(array.shape)
        self.size = self.shape[0] * self.shape[1]
        self.dtype = np.dtype(np.float32 if str(array.dtype).endswith("float32") else np.float64)
        self.itemsize = self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(copy_to_host(self.array), dtype)

    def __getitem__(self, rows: Array) -> DeviceMatrix:
        indices = self.device.from_host(rows)
        with self.device.activate():
            return DeviceMatrix(self.array[indices], self.device)

    def astype(self, dtype: DTypeLike) -> DeviceMatrix:
        with self.device.activate():
            return DeviceMatrix(self.device.convert(self.array, dtype), self.device)

    def append_columns(self, columns: Array) -> DeviceMatrix:
        arrays = self.array, self.device.from_host(columns.astype(self.dtype))
        with self.device.activate():
            return DeviceMatrix(self.device.library.hstack(arrays), self.device)


def _create_device(array: NativeArray) -> LibraryDevice:
    if is_instance_of(array, "cupy", "ndarray"):
        return _CupyDevice(sys.modules["cupy"], array)
    return _TorchDevice(sys.modules["torch"], array)


def _wrap_matrix(array: Any, X: NativeArray, device: LibraryDevice) -> Any:
    """What is not a valid matrix of X's library goes to the host, whose validators describe it."""
    is_matrix = is_device_array(array) and array.ndim == 2 and 0 not in array.shape
    if is_matrix and "complex" not in str(array.dtype) and type(array.device) is type(X.device):
        return DeviceMatrix(array, device)
    return copy_to_host(array)


def _move_result(result: Any, device: LibraryDevice) -> Any:
    if type(result) is tuple:
        return tuple(_move_result(item, device) for item in result)
    return device.from_host(result) if isinstance(result, np.ndarray) else result


def accept_device_arrays[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Pass a device array X, and Y with it, as a `DeviceMatrix`. Return arrays in X's type."""
    code = getattr(function, "__wrapped__", function).__code__
    names = ("X", "Y") if code.co_varnames[1] == "Y" else ("X",)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        X = args[0] if args else kwargs.get("X")
        if not is_device_array(X):
            return function(*args, **kwargs)
        device = _create_device(X)
        matrix = _wrap_matrix(X, X, device)

        def wrap(value: Any) -> Any:
            return matrix if value is X else _wrap_matrix(value, X, device)

        args = (*map(wrap, args[: len(names)]), *args[len(names) :])
        kwargs |= {name: wrap(kwargs[name]) for name in names if name in kwargs}
        return _move_result(function(*args, **kwargs), device)

    return call


def select_device_of_input[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """For a function that needs X on the host: a device array implies ``device="cuda"``."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        X = args[0] if args else kwargs.get("X")
        if not is_device_array(X):
            return function(*args, **kwargs)
        with _create_device(X).activate(), config_context(device="cuda"):
            return function(*args, **kwargs)

    return call
