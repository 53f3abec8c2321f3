"""Every example runs: in the manual, in docstrings and in examples/."""

import doctest
import pkgutil
import re
import runpy
import sys
from importlib import import_module

import matplotlib
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import fastclust
from tests.documented_values import insert_checks
from tests.subprocesses import ROOT, run_python

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if BLOCK.search(p.read_text("utf-8"))
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_page(page, tmp_path):
    # A file, because Numba and Dask look up the source and the main module.
    script = tmp_path / "page.py"
    script.write_text(insert_checks("\n".join(BLOCK.findall(page.read_text("utf-8"))))[0], "utf-8")
    code = "import runpy; runpy.run_path('page.py', run_name='__main__')"
    run_python(code, cwd=tmp_path, PYTHONPATH=ROOT, MPLBACKEND="agg")


@pytest.mark.parametrize(
    "line", ["print(2 / 3)  # 0.666; higher is better", "print(2, 3)  # (2, 4)", "{1: 2}  # {1: 3}"]
)
def test_a_wrong_value_in_a_comment_fails(line):
    source, check_count = insert_checks(line)
    assert check_count == 1
    with pytest.raises(AssertionError):
        exec(source)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path, monkeypatch, capsys):
    if "import anndata" in script.read_text("utf-8") and sys.version_info >= (3, 15):
        pytest.importorskip("anndata")
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(script, run_name="__main__")
    assert capsys.readouterr().out


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(fastclust.__path__, "fastclust.")]
    names = [name for name in names if ".kernels.cuda." not in name]  # They need the cuda extra.
    results = [doctest.testmod(import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("module", ["metrics", "consensus", "fuzzy", "plot"])
def test_the_reference_lists_every_public_name(module):
    listed = re.findall(r"- (\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert set(getattr(fastclust, module).__all__) - {"cluster", "pairwise"} <= set(listed)


def test_documented_xie_beni_call_uses_the_models_fuzzifier():
    page = ROOT / "docs" / "soft-clustering.md"
    (call,) = re.findall(r"^fuzzy\.xie_beni_score\(.*\)", page.read_text("utf-8"), re.MULTILINE)
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = fastclust.FuzzyCMeans(3, m=1.5, random_state=0).fit(X)
    U, centers = model.membership_, model.cluster_centers_
    compactness = (U**1.5 * cdist(X, centers, "sqeuclidean")).sum() / len(X)
    score = eval(call, {"fuzzy": fastclust.fuzzy, "X": X, "U": U, "fcm": model})
    assert score == pytest.approx(compactness / pdist(centers, "sqeuclidean").min())
