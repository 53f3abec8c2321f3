"""Asking for CUDA without it, and what leaves it alone."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import fastclust
from fastclust._execution import cuda as execution
from tests.cuda.devices import call_on_cuda, make_clusters, requires_gpu
from tests.subprocesses import ROOT, run_python


@pytest.fixture
def missing_gpu(monkeypatch):
    cuda = SimpleNamespace(is_available=lambda: False)
    monkeypatch.setattr(execution, "import_dependency", lambda name: cuda)


def test_an_unknown_device_is_rejected():
    with pytest.raises(ValueError, match="device must be 'cpu' or 'cuda'"):
        fastclust.set_config(device="gpu")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda_mlir.cuda", None)
    monkeypatch.setattr(execution, "import_dependency", execution.import_dependency.__wrapped__)
    with pytest.raises(ImportError, match=r"fastclust\[cuda\]"):
        call_on_cuda(fastclust.silhouette_score, *make_clusters())


@pytest.mark.usefixtures("missing_gpu")
def test_a_missing_gpu_is_named():
    with pytest.raises(RuntimeError, match="requires an NVIDIA GPU"):
        call_on_cuda(fastclust.pairwise_distances, make_clusters()[0])


@pytest.mark.usefixtures("missing_gpu")
def test_clusterers_ignore_the_device_setting():
    X, _ = make_clusters()
    model = call_on_cuda(fastclust.FuzzyCMeans(3, random_state=0).fit, X)
    np.testing.assert_array_equal(call_on_cuda(model.transform, X), model.transform(X))


def test_cpu_calls_do_not_import_cuda():
    code = """
        import sys, fastclust
        fastclust.silhouette_score([[0], [1], [4], [5]], [0, 0, 1, 1])
        fastclust.pairwise_distances([[0], [1]])
        print({"cuda", "numba.cuda", "numba_cuda_mlir", "cupy", "torch"} & set(sys.modules))
    """
    assert run_python(code, cwd=ROOT).strip() == "set()"


def test_launches_shrink_to_the_time_limit_and_cover_every_item(monkeypatch):
    clock, ranges = [0.0], []

    def run_range(start, stop):
        ranges.append(range(start, stop))
        clock[0] += (stop - start) * 1e-3

    monkeypatch.setattr(execution, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(execution, "import_cuda", lambda: SimpleNamespace(synchronize=lambda: None))
    execution.Device().run_ranges(run_range, 1000, execution.FIRST_LAUNCH_TERMS, 10**6, "Test")
    np.testing.assert_array_equal(np.concatenate(ranges), np.arange(1000))
    assert 90 <= max(map(len, ranges)) <= 100


@pytest.mark.usefixtures("gpu")
def test_an_allocation_that_does_not_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"X needs 8,192\.00 GiB, but the GPU has .* GiB free"):
        execution.Device().empty((2**40,), np.float64, "X")


@requires_gpu
def test_ctrl_c_stops_a_long_call():
    code = """
        import _thread, threading, numpy as np, fastclust
        fastclust.set_config(device="cuda")
        X, labels = np.random.default_rng(0).random((4_000_000, 64), "f"), np.arange(4_000_000) % 2
        expected = fastclust.silhouette_score(X[:999], labels[:999])
        threading.Timer(2, _thread.interrupt_main).start()
        try:
            fastclust.silhouette_score(X, labels)
        except KeyboardInterrupt:
            print(fastclust.silhouette_score(X[:999], labels[:999]) == expected)
    """
    assert run_python(code, cwd=ROOT).strip() == "True"
