from ._estimators import FuzzyCMeans as FuzzyCMeans
from ._estimators import RoughCMeans as RoughCMeans
from ._estimators import RoughFuzzyCMeans as RoughFuzzyCMeans
from ._indices import fuzzy_silhouette_score as fuzzy_silhouette_score
from ._indices import partition_coefficient as partition_coefficient
from ._indices import partition_entropy as partition_entropy
from ._indices import xie_beni_score as xie_beni_score
