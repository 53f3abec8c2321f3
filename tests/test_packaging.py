"""Installed copies work away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from fastclust.kernels._compiler.cache import get_cache_directories
from fastclust.kernels._compiler.target import PRECOMPILED_TARGETS
from tests.subprocesses import ROOT, WATCH_COMPILER, run_python


def run_command(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True)


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_scores_data(route, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for directory in "fastclust", "kernels":
        shutil.copytree(
            ROOT / directory, source / directory, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / file, source)
    if route == "wheel":  # By way of an sdist.
        run_command(sys.executable, "-m", "build", "--no-isolation", cwd=source)
        (package,) = source.glob("dist/*.whl")
    else:
        author = "-c", "user.name=test", "-c", "user.email=test@example.org"
        for step in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Source"]:
            run_command("git", *step, cwd=source)
        package = f"git+{source.as_uri()}"
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    run_command(
        sys.executable, "-m", "pip", "install", *offline, "--target", site, package, cwd=tmp_path
    )
    assert (site / "fastclust/py.typed").exists()
    assert not (site / "kernels").exists()
    modules = {p.relative_to(source) for p in source.glob("fastclust/**/*.py*")}
    assert modules <= {p.relative_to(site) for p in site.rglob("*")}
    output = run_python(
        """
        import fastclust
        print(fastclust.kernels.__file__)
        print(fastclust.silhouette_score([[0], [1], [4], [5]], [0, 0, 1, 1]))
        """,
        cwd=tmp_path,
        PYTHONPATH=site,
        NUMBA_CACHE_DIR=get_cache_directories()[0].parent,
    )
    file, score = output.splitlines()
    assert file == str(site / "fastclust/kernels/__init__.py")
    assert float(score) == pytest.approx(47 / 63)


@pytest.mark.skipif(len(PRECOMPILED_TARGETS) < 2, reason="needs AVX-512 with VPOPCNTDQ")
def test_precompiled_wheel_compiles_nothing_at_either_level(tmp_path):
    warmup = "'distances', dtypes='float32', metrics='chebyshev'"
    run_command(sys.executable, ".ci/build_wheel.py", tmp_path, "--warmup", warmup, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    for cpu_name in None, "x86-64-v3":
        run_python(
            WATCH_COMPILER,
            """
            import fastclust, numpy as np
            X = np.array([[0, 0], [3, 4]], np.float32)
            assert fastclust.pairwise_distances(X, metric="chebyshev")[0, 1] == 4
            assert not compiled(), compiled()
            """,
            cwd=tmp_path,
            PYTHONPATH=tmp_path / "site",
            NUMBA_CACHE_DIR=tmp_path / "empty",
            NUMBA_CPU_NAME=cpu_name,
        )
