"""The ragged sizes again, with bounds checks and with the tiles of other CPUs."""

import pytest

from fastclust.kernels.simd.tile import VECTOR_BYTES
from tests.subprocesses import run_python

# With a name alone, Numba still lets LLVM use this machine's instructions.
HASWELL = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi2,+popcnt"}


@pytest.mark.parametrize(
    ("variables", "vector_bytes"),
    [
        pytest.param({"NUMBA_BOUNDSCHECK": 1}, VECTOR_BYTES, id="boundscheck"),
        pytest.param(HASWELL, 32, id="avx2"),
        pytest.param({"NUMBA_CPU_NAME": "generic"}, 16, id="generic"),
    ],
)
def test_ragged_sizes(variables, vector_bytes):
    if vector_bytes > VECTOR_BYTES:
        pytest.skip("this CPU cannot run that code")
    run_python(
        f"""
        import sys, pytest
        from fastclust.kernels.simd.tile import VECTOR_BYTES
        assert VECTOR_BYTES == {vector_bytes}
        sys.stdout = sys.stderr
        sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "tests/kernels/test_ragged.py"]))
        """,
        **variables,
    )


@pytest.mark.skipif(VECTOR_BYTES < 32, reason="needs AVX2")
@pytest.mark.parametrize("feature_flags", [None, ""])
def test_level_name_selects_its_vector_width(feature_flags):
    run_python(
        f"""
        import os
        if {feature_flags!r} is not None:
            os.environ["NUMBA_CPU_FEATURES"] = {feature_flags!r}
        from fastclust.kernels._compiler import target
        assert target.VECTOR_BYTES == 32
        assert ["x86-64-v3" in name for name in target.PRECOMPILED_TARGETS] == [True]
        """,
        NUMBA_CPU_NAME="x86-64-v3",
    )
