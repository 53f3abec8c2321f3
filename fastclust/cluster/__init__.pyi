"""The public names of the package, which are imported on first use."""

from ._agglomerative import AgglomerativeClustering as AgglomerativeClustering
from ._kmeans_estimator import KMeans as KMeans
from ._kmedoids_estimator import KMedoids as KMedoids
from ._model import ClusterModel as ClusterModel
