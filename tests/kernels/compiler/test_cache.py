"""The disk cache and compile options, on a toy package that has our `_compiler` package."""

import os
import shutil

import pytest

from tests.subprocesses import ROOT, WATCH_COMPILER, run_python

HELPER = """
from ._compiler.decorators import inline

@inline
def step():
    return {}
"""
KERNELS = """
from numba import prange
from .helper import step
from ._compiler.decorators import kernel

def _total(n):
    total = 0
    for _ in prange(n):
        total += step()
    return total

serial, parallel = kernel(_total), kernel(_total, parallel=True)

@kernel
def is_nan(x):
    return x != x
"""


@pytest.fixture
def toy(tmp_path):
    package = tmp_path / "toy"
    shutil.copytree(ROOT / "kernels" / "_compiler", package / "_compiler")
    (package / "helper.py").write_text(HELPER.format(1))
    (package / "sums.py").write_text(KERNELS)

    def call(*code, cache=tmp_path / "cache"):
        start = WATCH_COMPILER, "from toy.sums import *"
        return run_python(
            *start, *code, cwd=tmp_path, NUMBA_CACHE_DIR=cache, PYTHONDONTWRITEBYTECODE=1
        )

    return call


def test_an_edit_to_a_helper_in_another_file_is_seen(toy, tmp_path):
    toy("assert serial(5) == 5 and compiled()")
    toy("assert serial(5) == 5 and not compiled()")
    (tmp_path / "toy" / "helper.py").write_text(HELPER.format(2))
    toy("assert serial(5) == 10")


def test_serial_and_parallel_builds_are_kept_apart(toy):
    toy("assert parallel(5) == 5 and serial(5) == 5")
    toy("""
    from numba.np.ufunc import parallel as layer
    assert serial(5) == 5 and not layer._is_initialized
    assert parallel(5) == 5 and layer._is_initialized and not compiled()
    """)


def test_a_damaged_file_is_replaced(toy, tmp_path):
    toy("serial(5)")
    (file,) = tmp_path.rglob("*.bin")
    file.write_bytes(file.read_bytes()[:-200] + bytes(200))
    toy("assert serial(5) == 5 and compiled()")
    toy("assert serial(5) == 5 and not compiled()")


def test_with_nothing_writable_kernels_still_run(toy, tmp_path):
    (tmp_path / "file").touch()  # Not even root can make a directory in a file.
    toy("assert serial(5) == 5", cache=tmp_path / "file" / "cache")


def test_a_fastmath_host_that_compiles_first_keeps_our_nan_checks(toy):
    toy("""
    import math, numba
    assert numba.njit(fastmath=True)(lambda x: is_nan(x))(math.nan) and is_nan(math.nan)
    """)


def test_an_edit_to_a_module_that_is_not_imported_keeps_the_entry(toy, tmp_path):
    toy("serial(5)")
    (tmp_path / "toy" / "unrelated.py").write_text("VALUE = 1")
    toy("assert serial(5) == 5 and not compiled()")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_an_entry_that_another_user_controls_is_ignored(toy, tmp_path):
    toy("import os; os.umask(0); serial(5)")
    (file,) = tmp_path.rglob("*.bin")
    assert file.stat().st_mode & 0o022 == 0
    for mode in 0o664, 0o646:
        file.chmod(mode)
        toy("assert serial(5) == 5 and compiled()")
    file.chmod(0o444)
    toy("assert serial(5) == 5 and not compiled()")
    if os.geteuid() == 0:
        toy("import os; os.geteuid = lambda: 4321; assert serial(5) == 5 and not compiled()")
        os.chown(file, 1234, 1234)
        toy("assert serial(5) == 5 and compiled()")


CUSTOM_METRIC = """
from typing import NamedTuple
import numpy as np
from fastclust import kernels

def define_metric(factor):
    class Manhattan(NamedTuple):
        def distance(self, x, y):
            return abs(x[0] - y[0]) * factor
    return Manhattan()

X = np.array([[0.0], [1.0]])
measure = lambda metric: kernels.pairwise_distances(X, X, metric=metric)[0, 1]
"""


def test_a_callers_metric_always_runs_its_current_code():
    run_python(
        CUSTOM_METRIC, "assert (measure(define_metric(2)), measure(kernels.Manhattan())) == (2, 1)"
    )
    run_python(
        CUSTOM_METRIC,
        "assert measure(kernels.Manhattan()) == 1",
        "assert (measure(define_metric(3)), measure(define_metric(4))) == (3, 4)",
    )
