import shutil
from pathlib import Path

import pytest

import fastclust
from fastclust import _warmup
from fastclust.kernels._compiler.cache import get_cache_directories
from tests.subprocesses import ROOT, WATCH_COMPILER, run_python

BUILD = """
import sys, fastclust
from pathlib import Path

used = set()
sys.addaudithook(lambda event, args: event in ("open", "os.rename") and used.update(
    Path(arg).name for arg in args if isinstance(arg, str | Path)
))
directory = fastclust.warmup(dtypes="float64", metrics="euclidean", n_jobs=1)
for file in directory.iterdir():
    if file.name not in used:
        file.unlink()
print(directory)
"""
# Permissions do not bind root, so a hook refuses writes.
SERVE = """
import os, sys

def deny_writes(event, args):
    if event == "os.mkdir" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError("Read-only file system")

import numpy as np, pandas as pd, sklearn.base
sys.addaudithook(deny_writes)
import fastclust
assert os.path.samefile(os.path.dirname(fastclust.__file__), "fastclust")

rng = np.random.default_rng(5)
for n, d in (90, 3), (5000, 40), (30_000, 6):
    y = rng.integers(5, size=n)
    X = rng.normal(size=(n, d)) + 3 * y[:, None]
    labels = fastclust.RoughFuzzyCMeans(5, n_init=1, tol=0.1).fit_predict(pd.DataFrame(X))
    fastclust.FuzzyCMeans(5, m=1.2, n_init=1, tol=0.1).fit(X, sample_weight=y).predict_proba(X)
    fastclust.pairwise_distances(X[:700], X[:600])
    fastclust.pairwise_distances_argmin(X, X[:7])
    fastclust.silhouette_score(X, labels)
    fastclust.calinski_harabasz_score(pd.DataFrame(X), y), fastclust.davies_bouldin_score(X, labels)
    fastclust.adjusted_mutual_info_score(y, labels), fastclust.rand_score(y.astype(str), list(y))
    fastclust.ConsensusClustering([4, 5], n_resamples=20, random_state=0).fit(X)
    fastclust.KMeans(5, random_state=0).fit(X)
    fastclust.KMedoids(5, random_state=0).fit(X[:900]).predict(X)
    fastclust.AgglomerativeClustering(5).fit(X[:900])
    fastclust.select_k(X[:5000], [4, 5], n_init=2, random_state=0).get_model().predict(X)
assert not compiled(), compiled()
"""


def test_a_read_only_install_with_no_home_compiles_nothing(tmp_path):
    package, ignored = tmp_path / "fastclust", shutil.ignore_patterns("__pycache__", "kernels.py")
    shutil.copytree(ROOT / "fastclust", package, ignore=ignored)
    shutil.copytree(ROOT / "kernels", package / "kernels", ignore=ignored)
    # To save time it starts from this run's cache, and drops whatever `warmup` did not ask for.
    fastclust.warmup(dtypes="float64", metrics="euclidean")
    directory = _warmup._find_writable_directory()
    shutil.copytree(directory, package / "kernels" / "__pycache__" / directory.name)
    unset = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME", "PYTHONPATH"])
    assert Path(run_python(BUILD, cwd=tmp_path, **unset).strip()).is_relative_to(package)
    run_python(WATCH_COMPILER, SERVE, cwd=tmp_path, **unset)


def test_nowhere_to_write_is_an_error(tmp_path, monkeypatch):
    assert fastclust.warmup([]) in get_cache_directories()
    (tmp_path / "file").touch()
    monkeypatch.setattr(_warmup, "get_cache_directories", lambda: [tmp_path / "file" / "cache"])
    with pytest.raises(OSError, match="NUMBA_CACHE_DIR"):
        fastclust.warmup()


@pytest.mark.parametrize("options", [{"features": "plots"}, {"metrics": ["cosine", "plots"]}])
def test_unknown_names(options):
    with pytest.raises(ValueError, match="plots"):
        fastclust.warmup(**options)
