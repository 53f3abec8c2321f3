import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from fastclust._execution.prange import _load_tbb, run_workers


def test_an_error_under_prange_reaches_the_caller():
    @numba.njit
    def allocate(out, s, worker_count):
        out[s] = len(np.empty(1 << 60 if s else 7, np.int8))

    out = np.zeros(2)
    with pytest.raises(MemoryError):
        run_workers(allocate, 2, out)
    assert out[0] == 7


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("layer", ["omp", "workqueue", "tbb"])
def test_same_result_under_prange_threads_and_fork(layer):
    if layer == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", exc_type=ImportError)
    if layer == "tbb" and not _load_tbb():
        pytest.skip("needs TBB")
    process = subprocess.run(
        [sys.executable, "-m", "tests.consensus.caller", layer],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stderr
