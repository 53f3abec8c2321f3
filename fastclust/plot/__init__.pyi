from ._consensus import cluster_tracking as cluster_tracking
from ._consensus import consensus_cdf as consensus_cdf
from ._consensus import consensus_heatmap as consensus_heatmap
from ._consensus import consensus_overview as consensus_overview
from ._consensus import consensus_scores as consensus_scores
from ._regions import rough_regions as rough_regions
from ._selection import selection_scores as selection_scores
from ._selection import silhouette_diagram as silhouette_diagram
