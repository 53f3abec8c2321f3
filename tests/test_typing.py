"""A user's script under mypy: each line marked ``# error`` is reported, and no other."""

import re
import shutil
import subprocess
import sys
from typing import get_args

from fastclust._resampling.clusterers import CLUSTERERS, ClustererName
from fastclust.metrics._score_specs import SCORES, ScoreName
from tests.subprocesses import ROOT

SCRIPT = """
from typing import assert_type

import numpy as np

import fastclust
from fastclust import ConsensusClustering, FuzzyCMeans, RoughFuzzyCMeans, select_k
from fastclust.metrics import accuracy_score, silhouette_score
from fastclust.metrics.pairwise import rbf_kernel

X = np.zeros((9, 2))
selection = select_k(X, range(2, 5), criterion="silhouette", clusterer="ward")
assert_type(selection.n_clusters, int)
assert_type(silhouette_score(X, selection.labels, average="macro"), float)
assert_type(ConsensusClustering().fit(X).n_clusters_, int)
assert_type(FuzzyCMeans(3).fit(X).m_, float)
print(accuracy_score, rbf_kernel)

select_k(X, criterion="silhoutte")  # error
select_k(X, clusterer="kmaens")  # error
selection.n_clusters.upper()  # error
selection.lables  # error
silhouette_score(X, selection.labels, average="mean")  # error
silhouette_score(X, selection.labels, metric="euclidian")  # error
fastclust.pairwise_distances(X, metric="pearson")  # error
fastclust.adjusted_mutual_info_score([0], [0], average_method="mean")  # error
fastclust.cluster_scorer("silhoutte")  # error
ConsensusClustering(criterion="stabilty")  # error
ConsensusClustering().fit(X).results_[2].k.upper()  # error
FuzzyCMeans(m="automatic")  # error
RoughFuzzyCMeans(threshold="shadow")  # error
fastclust.set_config(threading="thread")  # error
fastclust.config_context(njobs=1)  # error
fastclust.warmup("plots")  # error
fastclust.selekt_k  # error
"""


def test_mypy_reports_exactly_the_planted_mistakes(tmp_path):
    site = tmp_path / "site"
    ignored = shutil.ignore_patterns("__pycache__", "kernels.py")
    shutil.copytree(ROOT / "fastclust", site / "fastclust", ignore=ignored)
    shutil.copytree(ROOT / "kernels", site / "fastclust" / "kernels", ignore=ignored)
    (tmp_path / "script.py").write_text(SCRIPT)
    process = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "script.py"],
        cwd=tmp_path,
        env={"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    reported = set(map(int, re.findall(r"^script\.py:(\d+): error", process.stdout, re.MULTILINE)))
    lines = enumerate(SCRIPT.splitlines(), 1)
    assert reported == {number for number, line in lines if "# error" in line}, process.stdout


def test_literals_match_their_tables():
    assert set(get_args(ScoreName.__value__)) == set(SCORES)
    assert set(get_args(ClustererName.__value__)) == set(CLUSTERERS)
