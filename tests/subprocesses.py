"""Running host programs in processes of their own, where a crash or a hang fails one test."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parents[1]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# Follow it with `assert not compiled()`.
WATCH_COMPILER = """
from numba.core import event
event.register("numba:compile", recorder := event.RecordingListener())
compiled = lambda: {e.data["dispatcher"].py_func.__name__ for _, e in recorder.buffer}
"""

# A host program's own parallel kernel.
HOST_KERNEL = """
import numba

@numba.njit(parallel=True, nogil=True)
def sum_residues(n):
    total = 0
    for i in numba.prange(n):
        total += i % 7
    return total
"""


def start_python(*code, cwd=ROOT, **variables):
    """A variable that is None is unset."""
    env = {name: str(value) for name, value in (os.environ | variables).items() if value}
    command = [sys.executable, "-c", "\n".join(map(dedent, code))]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=cwd, env=env, stdout=pipe, stderr=pipe, text=True)


def wait_for_output(process):
    try:
        output, errors = process.communicate(timeout=900)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output


def run_python(*code, **options):
    return wait_for_output(start_python(*code, **options))
