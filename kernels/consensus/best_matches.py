"""Each reference cluster's best match in a resample, in memory linear in the row count.

A dense contingency table would be quadratic for partitions with many small clusters.
"""

import numpy as np

from .._compiler.decorators import kernel
from .._typing import Array
from .label_bits import NOISE, UNSAMPLED


@kernel
def match_clusters(
    labels: Array, label_count: int, rows: Array, offsets: Array, jaccard: Array, counts: Array
) -> None:
    """Compare one resample's labels with the clusters ``rows[offsets[c]:offsets[c + 1]]``.

    Sets ``jaccard[c]`` to the greatest Jaccard index among the sampled rows, unless c has none.
    Ties go to the lowest label. Adds 1 to ``counts[0, i]`` if ``rows[i]`` is sampled, and to
    ``counts[1, i]`` if it is in the best match. The last group is noise, which matches noise.
    """
    # Indexed by label - UNSAMPLED.
    sizes = np.zeros(label_count - UNSAMPLED, np.int32)
    overlaps = np.zeros(label_count - UNSAMPLED, np.int32)
    indices = np.empty(len(labels), np.uint32)
    for i in range(len(rows)):
        indices[i] = labels[np.uintp(rows[i])] - UNSAMPLED
        sizes[indices[i]] += 1
    for c in range(len(offsets) - 1):
        start, stop = offsets[c], offsets[c + 1]
        members = indices[start:stop]
        best_index = NOISE - UNSAMPLED
        if c < len(jaccard):
            for i in range(len(members)):
                overlaps[members[i]] += 1
            sampled_count = len(members) - overlaps[0]
            best_index = -1
            best_jaccard = 0.0
            for i in range(len(members)):
                index = members[i]
                overlap = overlaps[index]
                if overlap == 0:
                    continue
                overlaps[index] = 0
                if index > NOISE - UNSAMPLED:
                    value = overlap / (sizes[index] + sampled_count - overlap)
                    if value > best_jaccard or (value == best_jaccard and index < best_index):
                        best_index = int(index)
                        best_jaccard = value
            if sampled_count > 0:
                jaccard[c] = best_jaccard
        sampled_counts, matched_counts = counts[0, start:stop], counts[1, start:stop]
        for i in range(len(members)):
            sampled_counts[i] += members[i] > 0
            matched_counts[i] += members[i] == best_index
