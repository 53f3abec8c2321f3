import typing

from ._argmin import pairwise_distances_argmin as pairwise_distances_argmin
from ._argmin import pairwise_distances_argmin_min as pairwise_distances_argmin_min
from ._pairwise import cosine_distances as cosine_distances
from ._pairwise import euclidean_distances as euclidean_distances
from ._pairwise import haversine_distances as haversine_distances
from ._pairwise import manhattan_distances as manhattan_distances
from ._pairwise import nan_euclidean_distances as nan_euclidean_distances
from ._pairwise import pairwise_distances as pairwise_distances
from ._pairwise import pairwise_distances_chunked as pairwise_distances_chunked

def __getattr__(name: str) -> typing.Any: ...  # Forwarded to scikit-learn.
