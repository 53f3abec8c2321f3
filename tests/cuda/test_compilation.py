"""Every kernel compiles for an H100 without a GPU, with no spills or floating-point atomics."""

import re
import subprocess
from importlib import import_module
from importlib.util import find_spec

import pytest

from tests.subprocesses import ROOT

pytestmark = pytest.mark.skipif(not find_spec("numba_cuda_mlir"), reason="requires the cuda extra")

# F is the dtype of X, and G that of the output.
SIGNATURES = {
    "distances.fill_distances": "int64, F[:, ::1], F[:, ::1], F[:, ::1]",
    "distances.find_nearest": "int64, F[:, ::1], F[:, ::1], int64, int32[:, ::1], float64[:, ::1]",
    "distances.sum_task_distances": (
        "int64, boolean, F[:, ::1], F[::1], F[:, ::1], F[::1], F[::1], int64[:, ::1], float64[::1]"
    ),
    "rows.find_magnitude_range": "F[::1], float64[:, ::1]",
    "rows.fill_unit_rows": "F[:, ::1], G[:, ::1], uint8[::1]",
    "rows.pack_rows": "F[:, ::1], int64[::1], G[:, ::1], int64[::1], G[:, ::1], G[::1]",
    "rows.pack_targets": (
        "F[:, ::1], int64[::1], int64[::1], F[:, ::1], int64[:, ::1], F[:, ::1], F[::1]"
    ),
    "rows.sum_deviations": (
        "F[:, ::1], int64[::1], float64[::1], int64[:, ::1], float64[:, ::1], float64[:, :, ::1]"
    ),
    "bounds.reduce_center_distances": (
        "F[:, ::1], int64[::1], float64, float64[::1], float64[:, ::1]"
    ),
    "bounds.mark_candidates": (
        "F[:, ::1], int64[::1], float64, float64[::1], float64[:, ::1], int64, uint32[:, ::1]"
    ),
}


def test_every_kernel_has_a_signature():
    names = {
        f"{path.stem}.{name}"
        for path in ROOT.glob("kernels/cuda/*.py")
        for name in re.findall(r"@(?:tile_)?kernel\ndef (\w+)", path.read_text("utf-8"))
    }
    assert names == set(SIGNATURES)


@pytest.mark.parametrize(
    ("name", "bits", "output_bits"),
    [(name, bits, bits) for name in SIGNATURES for bits in (32, 64)]
    + [(name, 32, 64) for name, signature in SIGNATURES.items() if "G" in signature],
)
def test_kernel_compiles_without_spills(name, bits, output_bits, tmp_path):
    from cuda.pathfinder import find_nvidia_binary_utility
    from numba_cuda_mlir import cuda

    module, function = name.split(".")
    kernel = getattr(import_module(f"fastclust.kernels.cuda.{module}"), function)
    kernel = kernel[bits // 8] if isinstance(kernel, dict) else kernel
    options = {key: kernel.targetoptions[key] for key in ("fastmath", "launch_bounds")}
    types = SIGNATURES[name].replace("F", f"float{bits}").replace("G", f"float{output_bits}")
    ptx, _ = cuda.compile_ptx(kernel.py_func, f"void({types})", cc=(9, 0), **options)
    assert not re.search(r"\b(atom|red)\.\S*f(32|64)", ptx)
    (tmp_path / "kernel.ptx").write_text(ptx)
    command = find_nvidia_binary_utility("ptxas"), "-v", "-arch=sm_90a", "kernel.ptx"
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    usage = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", report.stderr)
    assert set(usage) == {"0"}, report.stderr
