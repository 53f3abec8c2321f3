"""Which of Numba's threading layers a consensus fit starts, and when it uses ``prange``."""

import platform
import sys

import pytest

from tests.subprocesses import HOST_KERNEL, run_python

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs TBB and GNU OpenMP"
)

CALLER = f"""
import multiprocessing, numba, numpy as np, fastclust
from fastclust._execution import prange
{HOST_KERNEL}
regions, run = [], prange.run_workers_in_prange
prange.run_workers_in_prange = lambda *args: regions.append(numba.get_num_threads()) or run(*args)
X = np.random.default_rng(0).normal(size=(400, 4))

def fit_consensus():
    fastclust.ConsensusClustering(4, n_resamples=40, random_state=0, n_jobs=2).fit(X)
"""
HIDE_TBB = """
import sys
sys.modules["numba.np.ufunc.tbbpool"] = None
"""
DEFAULTS = {"NUMBA_THREADING_LAYER": None, "NUMBA_NUM_THREADS": 4}


@pytest.mark.parametrize(
    ("setup", "variables", "expected_layer"),
    [
        ("", {}, "tbb"),
        ("", {"NUMBA_THREADING_LAYER": "safe"}, "tbb"),
        ("", {"NUMBA_THREADING_LAYER": "omp"}, None),
        ("", {"NUMBA_THREADING_LAYER_PRIORITY": "omp tbb workqueue"}, None),
        (HIDE_TBB, {}, None),
    ],
    ids=["default", "safe", "omp", "omp has priority", "no tbb"],
)
def test_fork_pool_runs_prange_after_default_fit(setup, variables, expected_layer):
    code = f"""
    fit_consensus()
    assert prange._get_layer() == {expected_layer!r}
    assert set(regions) == { ({2} if expected_layer else set()) }
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(sum_residues, [7, 14]).get(timeout=120) == [21, 42]
    fit_consensus()
    assert numba.get_num_threads() == 4
    """
    run_python(setup, CALLER, code, **DEFAULTS | variables)


def test_openmp_started_by_caller_is_used():
    code = """
    numba.get_num_threads()
    fit_consensus()
    assert regions
    """
    run_python(CALLER, code, NUMBA_THREADING_LAYER="omp")


def test_workqueue_beside_prange_on_unregistered_thread():
    code = """
    import _thread, threading, time
    totals, is_done, has_stopped = [sum_residues(7_000_000)], threading.Event(), threading.Event()

    def run_regions():
        while not is_done.is_set():
            totals.append(sum_residues(7_000_000))
        has_stopped.set()

    fit_consensus()
    _thread.start_new_thread(run_regions, ())
    while len(totals) < 10:
        fit_consensus()
    is_done.set()
    has_stopped.wait()
    assert set(totals) == {21_000_000} and not regions
    """
    run_python(CALLER, code, NUMBA_THREADING_LAYER="workqueue")
