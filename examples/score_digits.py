"""Score three clusterings of scikit-learn's handwritten digits, beside scikit-learn."""

from functools import partial
from timeit import repeat

import sklearn.metrics
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import load_digits

import fastclust.metrics

X, digits = load_digits(return_X_y=True)
clusterings = {
    "k-means, K=10": KMeans(10, random_state=0),
    "k-means, K=4": KMeans(4, random_state=0),
    "Ward, K=10": AgglomerativeClustering(10),
}
first_arguments = {
    "silhouette_score": X,
    "calinski_harabasz_score": X,
    "davies_bouldin_score": X,
    "adjusted_rand_score": digits,
    "adjusted_mutual_info_score": digits,
}

print("The first run compiles the kernels, which takes a few seconds each.")
for title, clusterer in clusterings.items():
    labels = clusterer.fit_predict(X)
    print(f"\n{title:28}{'fastclust':>14}{'scikit-learn':>14}{'speed-up':>10}")
    for name, first in first_arguments.items():
        ours, theirs = (
            partial(getattr(metrics, name), first, labels)
            for metrics in (fastclust.metrics, sklearn.metrics)
        )
        values = f"{ours():14.8f}{theirs():14.8f}"
        ratio = min(repeat(theirs, number=1)) / min(repeat(ours, number=1))
        print(f"{name:28}{values}{ratio:9.0f}x")
