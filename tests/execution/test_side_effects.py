"""What a call must leave alone in its host."""

import signal

import numpy as np
import pytest
from numba.core import event

import fastclust
from fastclust._execution.limits import count_available_cores
from tests.execution.workload import LABELS, X
from tests.subprocesses import run_python


def test_importing_is_cheap():
    run_python("""
    import sys, fastclust, fastclust.kernels
    assert not {"numba", "sklearn", "matplotlib", "dask"} & set(sys.modules)
    import numpy as np
    X, y = np.arange(8.0).reshape(4, 2), np.array([0, 0, 1, 1])
    fastclust.silhouette_score(X, y), fastclust.rand_score(y, y), fastclust.kernels.Euclidean()
    assert "sklearn" not in sys.modules
    """)


def test_no_global_state_changes():
    run_python("""
    import multiprocessing, os, threading, warnings, numba, numpy as np, sklearn.base
    from numba.np.ufunc import parallel

    def state():
        settings = {name: value for name, value in vars(numba.config).items() if name.isupper()}
        method = multiprocessing.get_start_method(allow_none=True)
        seed = np.random.get_state()[1].tobytes()
        return settings, dict(os.environ), method, threading.active_count(), np.geterr(), seed

    before = state()
    from tests.execution import workload
    workload.metrics()
    assert not parallel._is_initialized
    workload.digest()
    assert state() == before
    """)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_ctrl_c_stops_calls_that_would_take_hours():
    run_python("""
    import signal, threading, numpy as np, fastclust
    X = np.random.default_rng(0).random((12_000_000, 2))
    labels = np.arange(len(X)) % 3
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for call in (
        lambda n: fastclust.silhouette_score(X[:n], labels[:n]),
        lambda n: fastclust.pairwise_distances_argmin(X[:n], X[:n]),
        lambda n: fastclust.FuzzyCMeans(3, max_iter=n * n, tol=0).fit(X[:150]),
        lambda n: fastclust.KMeans(n // 64, init=X[: n // 64]).fit(X[: n // 8]),
    ):
        call(64)
        signal.setitimer(signal.ITIMER_REAL, 1)
        try:
            call(len(X))
        except KeyboardInterrupt:
            assert threading.active_count() == 1
        else:
            raise AssertionError("It was not interrupted.")
    """)


@pytest.mark.parametrize("name", ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"])
def test_a_hosts_thread_limit_is_kept(name, monkeypatch):
    monkeypatch.setenv(name, "1")
    monkeypatch.setattr("threading.Thread.start", lambda _: pytest.fail("A thread started."))
    assert count_available_cores() == 1
    fastclust.silhouette_score(X[:5000], LABELS[:5000])


def test_layouts_add_no_compilation():
    def call_all(rows, labels):
        fastclust.pairwise_distances(rows)
        fastclust.silhouette_score(rows, labels)
        fastclust.davies_bouldin_score(rows, labels)
        fastclust.rand_score(labels, labels)
        fastclust.FuzzyCMeans(2, max_iter=1, tol=0).fit(rows)

    rows, labels = X[:50].copy(), LABELS[:50].copy()
    call_all(rows, labels)
    # Loading from the disk cache takes this lock too.
    with event.install_recorder("numba:compiler_lock") as recorder:
        call_all(np.asfortranarray(rows), labels)
        call_all(X[:100:2], LABELS[:100:2])
        rows.flags.writeable = labels.flags.writeable = False
        call_all(rows, labels)
    assert not recorder.buffer


def test_disabled_compilation_is_named():
    code = """
    import fastclust
    try:
        fastclust.rand_score([0], [0])
    except RuntimeError as error:
        print(error)
    """
    assert "NUMBA_DISABLE_JIT" in run_python(code, NUMBA_DISABLE_JIT=1)


def test_show_versions(capsys):
    with fastclust.config_context(n_jobs=3):
        fastclust.show_versions()
    facts = dict(line.strip().split(": ", 1) for line in capsys.readouterr().out.splitlines())
    assert facts["numpy"] == np.__version__ and facts["threads"].startswith("3 ")
    assert facts["vector width"] in ("128 bits", "256 bits", "512 bits")
    assert "fastclust-" in facts["cache"]
