"""No crash, no hang and equal answers, wherever a host calls from."""

import pytest

from tests.execution.workload import digest
from tests.subprocesses import (
    HOST_KERNEL,
    WATCH_COMPILER,
    needs_fork,
    run_python,
    start_python,
    wait_for_output,
)

HOST_PRANGE = f"""
import numba, numpy as np
from concurrent.futures import ThreadPoolExecutor
from tests.execution.workload import digest
{HOST_KERNEL}
"""


@pytest.fixture(scope="module")
def expected():
    return digest()


@pytest.fixture(params=["omp", "workqueue"])
def layer(request):
    if request.param == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", exc_type=ImportError)
    return {"NUMBA_THREADING_LAYER": request.param, "NUMBA_NUM_THREADS": 2, "OMP_NUM_THREADS": None}


def test_eight_threads_beside_a_hosts_prange(expected, layer):
    code = """
    sum_residues(7)
    with ThreadPoolExecutor(8) as pool:  # These are the process's first calls.
        answers = [pool.submit(digest) for _ in range(16)]
        print(digest())
        while not all(answer.done() for answer in answers):
            assert sum_residues(7_000_000) == 21_000_000
    print(*(answer.result() for answer in answers), digest())
    """
    assert run_python(HOST_PRANGE, code, **layer).split() == [expected] * 18


@needs_fork
def test_a_fork_pool_after_prange_has_run(expected, layer):
    code = """
    import multiprocessing
    sum_residues(7)
    print(digest())
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(*pool.map_async(digest, range(4)).get(timeout=300))
    """
    assert run_python(HOST_PRANGE, code, **layer).split() == [expected] * 5


def test_spawn_and_joblib_pools(expected):
    code = """
    import multiprocessing, joblib
    from tests.execution.workload import digest
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        print(*pool.map_async(digest, range(4)).get(timeout=600))
    for backend in "loky", "threading":
        print(*joblib.Parallel(2, backend)(joblib.delayed(digest)() for _ in range(4)))
    """
    assert run_python(code).split() == [expected] * 12


@needs_fork
def test_a_fork_while_another_thread_compiles():
    run_python("""
    import os, signal, threading, time, fastclust
    from numba.core.compiler_lock import global_compiler_lock
    distances, compiling = fastclust.pairwise_distances, threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            compiling.set()
            time.sleep(0.3)

    threading.Thread(target=compile_slowly).start()
    compiling.wait()
    if (child := os.fork()) == 0:
        signal.alarm(300)
        import numpy as np
        os._exit(int(distances(np.array([[0.0], [3.0]]))[0, 1] != 3))
    assert os.waitpid(child, 0)[1] == 0
    """)


def test_kernels_inside_a_hosts_fastmath_prange():
    run_python("""
    import numba, numpy as np, fastclust
    from numpy.testing import assert_allclose, assert_array_equal
    from fastclust import kernels

    @numba.njit(parallel=True, fastmath=True)
    def host(X, labelings):
        n = len(labelings)
        scores, moved = np.empty((n, 5)), np.empty((n, 3, X.shape[1]))
        for i in numba.prange(n):
            scores[i, 0] = kernels.pairwise_distances(X, X, kernels.Manhattan())[i, 50]
            scores[i, 1] = kernels.silhouette_samples(X, labelings[i])[i]
            scores[i, 2] = kernels.scatter_traces(X, labelings[i])[1]
            scores[i, 3] = kernels.contingency_matrix(labelings[0], labelings[i])[1, 2]
            scores[i, 4] = kernels.consensus_matrix(labelings)[i, 50]
            moved[i] = kernels.rfcm_step(X, X[i : i + 3])
        return scores, moved

    rng = np.random.default_rng(0)
    X, labelings = rng.normal(size=(90, 19)), rng.integers(3, size=(8, 90))
    for i, (y, scores, moved) in enumerate(zip(labelings, *host(X, labelings))):
        expected = [
            fastclust.manhattan_distances(X)[i, 50],
            fastclust.silhouette_samples(X, y)[i],
            fastclust.inertia_score(X, y),
            fastclust.contingency_matrix(labelings[0], y)[1, 2],
            fastclust.consensus.consensus_matrix(labelings)[i, 50],
        ]
        assert_array_equal(scores, expected)
        model = fastclust.RoughFuzzyCMeans(3, init=X[i : i + 3], max_iter=1, tol=0)
        assert_array_equal(moved, model.fit(X).cluster_centers_)
    """)


def test_four_processes_compile_into_one_empty_cache(tmp_path):
    check = """
    import numpy as np, fastclust
    def check(dtype, metric):
        X = np.array([[0, 0], [3, 4]], dtype)
        answer = {"euclidean": 5, "chebyshev": 4}[metric]
        assert fastclust.pairwise_distances(X, metric=metric).tolist() == [[0, answer], [answer, 0]]
    """
    jobs = [("f4", "euclidean"), ("f8", "euclidean"), ("f8", "euclidean"), ("f8", "chebyshev")]
    for process in [start_python(check, f"check{job}", NUMBA_CACHE_DIR=tmp_path) for job in jobs]:
        wait_for_output(process)
    # Each dtype and metric must now come from the cache, and be the right one.
    calls = [f"check{job}" for job in jobs]
    run_python(WATCH_COMPILER, check, *calls, "assert not compiled()", NUMBA_CACHE_DIR=tmp_path)
    assert not list(tmp_path.rglob("*.tmp"))
