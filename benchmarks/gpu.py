"""Times the CUDA back end beside PyTorch and KeOps: ``python -m benchmarks.gpu``.

Each time is the least of several calls after a warm-up, up to the end of all GPU work. The
peers start from a float32 tensor on the GPU. Exits with status 1 if a floor is missed.
"""

import sys
from functools import partial

import numpy as np
import torch
from pykeops.torch import LazyTensor
from sklearn.datasets import make_blobs

import fastclust
from benchmarks.timing import measure_min_time

BLOCK_VALUES = 1 << 30


def measure(call):
    def call_and_wait():
        result = call()
        torch.cuda.synchronize()
        return result

    return measure_min_time(call_and_wait, 0.6)


def sum_with_torch(X, labels, n_clusters):
    indicators = torch.nn.functional.one_hot(labels, n_clusters).float()
    blocks = X.split(BLOCK_VALUES // len(X))
    return torch.cat([torch.cdist(block, X) @ indicators for block in blocks])


def sum_with_keops(X, labels, n_clusters):
    targets = LazyTensor(X[:, None])
    distances = (targets.sqdist(LazyTensor(X[labels == c][None])).sqrt() for c in range(n_clusters))
    return torch.cat([cluster_distances.sum(1) for cluster_distances in distances], 1)


def score_with(sum_distances, X, labels):
    sizes = torch.bincount(labels)
    sums = sum_distances(X, labels, len(sizes)).double()
    within = sums.gather(1, labels[:, None])[:, 0] / (sizes[labels] - 1)
    nearest = (sums / sizes).scatter(1, labels[:, None], torch.inf).amin(1)
    return float(((nearest - within) / torch.maximum(within, nearest)).mean())


def call_on_cuda(function, *arguments):
    with fastclust.config_context(device="cuda"):
        return function(*arguments)


def time_silhouette(n_rows, n_features, shuffle=False):
    X, labels = make_blobs(n_rows, n_features, centers=20, random_state=0)
    X = X.astype(np.float32)
    if shuffle:
        labels = np.random.default_rng(0).permutation(labels)
    tensors = torch.tensor(X, device="cuda"), torch.tensor(labels, device="cuda")
    calls = {
        "tensor": partial(fastclust.silhouette_score, *tensors),
        "NumPy": partial(call_on_cuda, fastclust.silhouette_score, X, labels),
    }
    for call in calls.values():
        call()
    for name, sum_distances in ("PyTorch", sum_with_torch), ("KeOps", sum_with_keops):
        score_with(sum_distances, *(tensor[:2000] for tensor in tensors))
        calls[name] = partial(score_with, sum_distances, *tensors)
    seconds, scores = zip(*map(measure, calls.values()), strict=True)
    np.testing.assert_allclose(scores, scores[0], atol=1e-4)
    return dict(zip(calls, seconds, strict=True))


def find_argmin_with_torch(X, Y):
    return torch.cat([torch.cdist(block, Y).argmin(1) for block in X.split(BLOCK_VALUES // len(Y))])


def find_argmin_with_keops(X, Y):
    return LazyTensor(X[:, None]).sqdist(LazyTensor(Y[None])).argmin(1)[:, 0]


def time_pairs(calls, n_rows, n_columns, n_features):
    torch.manual_seed(0)
    X, Y = (torch.randn(count, n_features, device="cuda") for count in (n_rows, n_columns))
    results = [call(X, Y)[:1000].clone() for call in calls.values()]
    for result in results:
        assert torch.isclose(result, results[0], rtol=1e-4).float().mean() > 0.995
    return {name: measure(lambda call=call: call(X, Y).shape)[0] for name, call in calls.items()}


MATRIX_CALLS = {"tensor": fastclust.pairwise_distances, "PyTorch": torch.cdist}
ARGMIN_CALLS = {
    "tensor": fastclust.pairwise_distances_argmin,
    "PyTorch": find_argmin_with_torch,
    "KeOps": find_argmin_with_keops,
}
# The name, the function that times the case, and the least speed-up over the faster peer.
CASES = [
    ("Silhouette, 1,000,000×32", partial(time_silhouette, 1_000_000, 32), 6),
    ("Silhouette, 200,000×384", partial(time_silhouette, 200_000, 384), 3),
    ("Silhouette, 200,000×32, random labels", partial(time_silhouette, 200_000, 32, True), 0),
    ("Silhouette, 100,000×384, random labels", partial(time_silhouette, 100_000, 384, True), 0),
    ("Matrix, 30,000×30,000, d=32", partial(time_pairs, MATRIX_CALLS, 30_000, 30_000, 32), 1),
    ("Matrix, 30,000×30,000, d=384", partial(time_pairs, MATRIX_CALLS, 30_000, 30_000, 384), 0),
    ("Argmin, 200,000×100,000, d=32", partial(time_pairs, ARGMIN_CALLS, 200_000, 100_000, 32), 0),
]


def main():
    print(torch.cuda.get_device_name())
    print("| Case | Tensor, ms | NumPy array, ms | PyTorch, ms | KeOps, ms | Speed-up |")
    print("|---|--:|--:|--:|--:|--:|")
    missed_cases = []
    for name, time_case, floor in CASES:
        seconds = time_case()
        speedup = min(seconds["PyTorch"], seconds.get("KeOps", np.inf)) / seconds["tensor"]
        columns = "tensor", "NumPy", "PyTorch", "KeOps"
        cells = [f"{seconds[c] * 1e3:,.1f}" if c in seconds else "" for c in columns]
        print(f"| {name} | {' | '.join(cells)} | {speedup:.1f} |", flush=True)
        if speedup < floor:
            missed_cases.append(f"{name}: the speed-up is under {floor}.")
    sys.exit("\n".join(missed_cases) or 0)


if __name__ == "__main__":
    main()
