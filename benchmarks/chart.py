"""Draws the README's chart from the figures of a benchmark run.

make bench ARGS=--benchmark-json=run.json
python -m benchmarks.chart run.json docs/speedups.svg
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

SHOWN = [
    "Pairwise euclidean 5,000x5,000, d=32, float64",
    "Pairwise euclidean 5,000x5,000, d=32, float32",
    "Silhouette 10,000x768, k=10",
    "Silhouette 20,000x16, k=10",
    "Silhouette 20,000x16, k=10, float32",
    "Silhouette 100,000x50, k=30, overlapping, float32",
    "Silhouette 20,000x16, cosine",
    "CH 1,000,000x32, k=20",
    "ARI 1,000,000 integers, 100x100",
    "AMI 1,000,000 integers, 100x100",
    "DBCV 20,000x16, k=10",
    "KMeans 200,000x32, k=20, float32, 3 seeds",
    "Ward linkage 20,000x16",
    "select_k 20,000x50, K=2..10, 10 starts",
    "Consensus 300x2, k-means",
    "Consensus 2,000x20, average linkage",
    "FCM 100,000x16, c=10",
]


def compute_speedup(run):
    """Over scikit-learn where it does the job, and otherwise over the fastest peer."""
    peers = run["extra_info"]["peers"]
    peer = "scikit-learn" if "scikit-learn" in peers else min(peers, key=peers.get)
    return peers[peer] / run["stats"]["min"], peer


def main(source, target):
    runs = {run["param"]: run for run in json.loads(Path(source).read_text())["benchmarks"]}
    ratios, peers = zip(*(compute_speedup(runs[name]) for name in SHOWN), strict=True)
    plt.rcParams["svg.fonttype"] = "none"
    figure, ax = plt.subplots(figsize=(9, 5.2), layout="constrained")
    bars = ax.barh(SHOWN, [ratio - 1 for ratio in ratios], left=1, color="#2f6f9f")
    labels = [f"{r:,.{int(r < 10)}f}x {peer}" for r, peer in zip(ratios, peers, strict=True)]
    ax.bar_label(bars, labels, padding=4, fontsize=9)
    ax.set(xscale="log", xlim=(1, 20 * max(ratios)), xlabel="Speed-up of the whole call, 2 cores")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(target, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
