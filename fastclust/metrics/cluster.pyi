import typing

from ._silhouette.estimate import silhouette_estimate as silhouette_estimate
from ._silhouette.score import silhouette_samples as silhouette_samples
from ._silhouette.score import silhouette_score as silhouette_score
from ._supervised.contingency import clustering_accuracy as clustering_accuracy
from ._supervised.contingency import contingency_matrix as contingency_matrix
from ._supervised.mutual_info import adjusted_mutual_info_score as adjusted_mutual_info_score
from ._supervised.mutual_info import mutual_info_score as mutual_info_score
from ._supervised.mutual_info import normalized_mutual_info_score as normalized_mutual_info_score
from ._supervised.pair_counting import adjusted_rand_score as adjusted_rand_score
from ._supervised.pair_counting import fowlkes_mallows_score as fowlkes_mallows_score
from ._supervised.pair_counting import pair_confusion_matrix as pair_confusion_matrix
from ._supervised.pair_counting import rand_score as rand_score
from ._supervised.v_measure import completeness_score as completeness_score
from ._supervised.v_measure import (
    homogeneity_completeness_v_measure as homogeneity_completeness_v_measure,
)
from ._supervised.v_measure import homogeneity_score as homogeneity_score
from ._supervised.v_measure import v_measure_score as v_measure_score
from ._unsupervised.dbcv import dbcv_score as dbcv_score
from ._unsupervised.dunn import dunn_score as dunn_score
from ._unsupervised.traces import calinski_harabasz_score as calinski_harabasz_score
from ._unsupervised.traces import davies_bouldin_score as davies_bouldin_score
from ._unsupervised.traces import inertia_score as inertia_score
from ._unsupervised.traces import scatter_traces as scatter_traces

def __getattr__(name: str) -> typing.Any: ...  # Forwarded to scikit-learn.
