from ._compare import ClusteringComparison as ClusteringComparison
from ._compare import compare_clusterings as compare_clusterings
from ._describe import ClusterDescription as ClusterDescription
from ._describe import describe_clusters as describe_clusters
