"""One call of each kind, large enough to use threads."""

import hashlib

import numpy as np

import fastclust

LABELS = np.random.default_rng(0).integers(4, size=200_000)
X = np.random.default_rng(1).normal(size=(len(LABELS), 4)) + LABELS[:, None]


def metrics():
    return [
        fastclust.pairwise_distances(X[:1500]),
        fastclust.silhouette_samples(X[:4000], LABELS[:4000]),
        fastclust.calinski_harabasz_score(X, LABELS),
        fastclust.adjusted_mutual_info_score(LABELS, LABELS[::-1].copy()),
        fastclust.RoughFuzzyCMeans(4, n_init=1, max_iter=2, tol=0, random_state=0).fit(X).lower_,
    ]


def digest(_=None):
    consensus = fastclust.ConsensusClustering(4, n_resamples=40, random_state=0).fit(X[:400])
    answers = [*metrics(), consensus.results_[4].matrix()]
    return hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in answers)).hexdigest()
