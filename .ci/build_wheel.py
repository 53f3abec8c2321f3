"""Builds a wheel that carries `warmup`'s kernels for each instruction-set level.

    python .ci/build_wheel.py OUTPUT_DIRECTORY [--warmup 'features="scores"']

Kernels are compiled by running them, so this machine needs AVX-512 with VPOPCNTDQ.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from fastclust.kernels._compiler.target import LEVELS, PRECOMPILED_TARGETS

ROOT = Path(__file__).parents[1]


def copy_source(source_directory):
    for name in "fastclust", "kernels":
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, source_directory / name, ignore=ignored)
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source_directory)


def compile_level(level, source_directory, cache_directory, warmup_arguments):
    """Return the files of the kernels that were not already precompiled."""
    print(f"Compiling for {level.cpu_name}, {level.feature_flags}", flush=True)
    variables = {
        "NUMBA_CPU_NAME": level.cpu_name,
        "NUMBA_CPU_FEATURES": level.feature_flags,
        "NUMBA_CACHE_DIR": str(cache_directory),
        "PYTHONPATH": str(source_directory),
    }
    command = [sys.executable, "-c", f"import fastclust; fastclust.warmup({warmup_arguments})"]
    subprocess.run(command, cwd=source_directory, env=os.environ | variables, check=True)
    return list(cache_directory.rglob("*.bin"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--warmup", default="", help="arguments of fastclust.warmup")
    arguments = parser.parse_args()
    if not any(LEVELS[0].feature_flags in target for target in PRECOMPILED_TARGETS):
        parser.error(f"this CPU lacks one of: {LEVELS[0].features}")
    with TemporaryDirectory() as temporary_directory:
        source_directory = Path(temporary_directory, "source")
        copy_source(source_directory)
        precompiled_directory = source_directory / "kernels" / "precompiled"
        precompiled_directory.mkdir()
        popcount_paths = []
        for index, level in reversed(list(enumerate(LEVELS))):
            cache_directory = Path(temporary_directory, f"cache-{index}")
            for path in compile_level(level, source_directory, cache_directory, arguments.warmup):
                # Withheld until the end, only these kernels compile again for the first level.
                if b"llvm.ctpop" in path.read_bytes():
                    popcount_paths.append(path)
                else:
                    shutil.copy(path, precompiled_directory)
        for path in popcount_paths:
            shutil.copy(path, precompiled_directory)
        command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir"]
        subprocess.run([*command, arguments.output_directory, source_directory], check=True)


if __name__ == "__main__":
    main()
