"""Container limits and the caller's thread limits."""

import os
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fastclust
from fastclust._execution import limits as _limits
from fastclust._execution.limits import get_working_memory_bytes
from fastclust._execution.threads import get_thread_count
from tests.execution.workload import LABELS, X
from tests.subprocesses import run_python

GIB = 2**30
V2_MOUNT = "30 20 0:30 / {root} rw - cgroup2 cgroup2 rw"
# Each value: /proc/self/cgroup, /proc/self/mountinfo, and files that give 2 CPUs and 1 GiB.
HIERARCHIES = {
    "v2 container": ("0::/", V2_MOUNT, {"cpu.max": "150000 100000", "memory.max": GIB}),
    "v2 limit on an ancestor": (
        "0::/job/step",
        V2_MOUNT,
        {
            "job/cpu.max": "200000 100000",
            "job/memory.max": GIB,
            "job/step/cpu.max": "max 100000",
            "job/step/memory.max": 8 * GIB,
            "other/memory.max": 1,
        },
    ),
    "v1 container": (
        "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n1:cpuset:/\n0::/",
        "31 20 0:31 /docker/a {root}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "32 20 0:32 /docker/a {root}/memory rw shared:9 - cgroup cgroup rw,memory",
        {
            "cpu/cpu.cfs_quota_us": 200000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": GIB,
        },
    ),
}


@pytest.fixture
def mock_cgroups(tmp_path, monkeypatch):
    """Return a function that writes the cgroup files of a mock 96-core machine."""

    def clear_caches():
        _limits.get_cpu_quota.cache_clear()
        _limits.get_memory_limit.cache_clear()

    def write_files(memberships, mounts, files):
        files = files | {"cgroup": memberships, "mountinfo": mounts.format(root=tmp_path)}
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(_limits, "_PROCESS_DIRECTORY", tmp_path)
    monkeypatch.setattr(_limits, "_get_thread_limits", lambda _: [])
    monkeypatch.setattr(os, "process_cpu_count", lambda: 96)
    clear_caches()
    yield write_files
    clear_caches()


@pytest.mark.parametrize("hierarchy", HIERARCHIES)
def test_cgroup_limits_apply(hierarchy, mock_cgroups):
    mock_cgroups(*HIERARCHIES[hierarchy])
    assert [get_thread_count(n_jobs) for n_jobs in (None, -1, -2, 5)] == [2, 2, 1, 5]
    assert get_working_memory_bytes() == GIB // 4
    with pytest.raises(MemoryError, match=r"container is 1\.0 GiB"):
        fastclust.contingency_matrix(np.arange(16_000), np.arange(16_000))


@pytest.mark.parametrize(
    "files",
    [
        None,
        {"cpu.max": "max 100000", "memory.max": "max"},
        {"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100000, "memory.limit_in_bytes": 2**63},
    ],
)
@pytest.mark.skipif(not hasattr(os, "sysconf"), reason="needs sysconf")
def test_absent_limits_leave_the_whole_machine(files, mock_cgroups):
    if files:
        mock_cgroups("0::/", V2_MOUNT, files)
    assert get_thread_count(None) == 96
    assert _limits.get_memory_limit() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def test_threadpool_limits_starts_no_thread(monkeypatch):
    pytest.importorskip("sklearn")  # It loads an OpenMP runtime.
    initial_count = get_thread_count(None)
    monkeypatch.setattr("threading.Thread.start", lambda _: pytest.fail("A thread started."))
    with threadpool_limits(1):
        assert (get_thread_count(None), get_thread_count(2)) == (1, 2)
        fastclust.silhouette_score(X[:5000], LABELS[:5000])
    assert get_thread_count(None) == initial_count


@pytest.mark.skipif(sys.platform != "linux" or os.process_cpu_count() < 2, reason="needs 2 cores")
def test_library_limits_in_a_new_process():
    code = """
    from concurrent.futures import ThreadPoolExecutor
    import numpy, threadpoolctl
    with threadpoolctl.threadpool_limits(1):
        from fastclust._execution.threads import get_thread_count
        assert get_thread_count(None) == 1
        import sklearn  # Its OpenMP runtime is loaded too late to be limited.
        assert ThreadPoolExecutor().submit(get_thread_count, None).result() == 1
    assert get_thread_count(None) == 2
    import numba
    numba.set_num_threads(1)
    assert get_thread_count(None) == 1
    """
    run_python(code, OPENBLAS_NUM_THREADS=None, OMP_NUM_THREADS=None, NUMBA_NUM_THREADS=2)
    code = """
    import sklearn, threadpoolctl
    from fastclust._execution.threads import get_thread_count
    assert get_thread_count(None) == 2
    """
    run_python(code, OPENBLAS_NUM_THREADS=1, OMP_NUM_THREADS=None, NUMBA_NUM_THREADS=2)
