"""Sums of distances from row blocks of the distance matrix, for any metric."""

from collections.abc import Sequence

import numpy as np

from ..._distances import PairwiseDistances
from ..._distances.base import ALL_ROWS
from ..._typing import Array
from ..._validation.arrays import as_readonly_array
from ..._validation.labels import Partition
from ...kernels.scores.row_blocks import sum_row_block
from .sums import (
    DistanceSums,
    SumsFunction,
    create_accumulator,
    get_accumulated_sums,
    get_row_weights,
)


def compute_row_block_sums(
    distances: PairwiseDistances, partitions: Sequence[Partition], n_jobs: int | None
) -> list[DistanceSums]:
    """The sums of several partitions of all rows, from one pass over the distances."""
    compute_block = distances.make_block_function(ALL_ROWS)
    accumulators = [
        create_accumulator(partition.codes, partition.sizes) for partition in partitions
    ]
    columns = [(p.codes, get_row_weights(p), (0, len(p.sizes))) for p in partitions]

    def accumulate_rows(start: int, stop: int) -> None:
        block = as_readonly_array(compute_block(slice(start, stop)))
        for accumulator, column in zip(accumulators, columns, strict=True):
            distances.check_block(
                block,
                sum_row_block(block, start, *column, accumulator),
                accumulator.own[start:stop].max(),
            )

    distances.run_row_blocks(accumulate_rows, *distances.shape, n_jobs, "Silhouette")
    return [get_accumulated_sums(accumulator) for accumulator in accumulators]


def make_row_block_sums_function(
    distances: PairwiseDistances, sources: Partition, n_jobs: int | None
) -> SumsFunction:
    """A function from some rows and their codes to their sums over ``sources``."""
    included = np.flatnonzero(sources.codes >= 0)
    compute_block = distances.make_block_function(
        ALL_ROWS if len(included) == distances.shape[1] else included
    )
    column = (
        as_readonly_array(sources.codes[included]),
        as_readonly_array(get_row_weights(sources)[included]),
    )

    def compute_row_sums(rows: Array, codes: Array) -> DistanceSums:
        accumulator = create_accumulator(codes, sources.sizes)

        def accumulate_rows(start: int, stop: int) -> None:
            block = as_readonly_array(compute_block(rows[start:stop]))
            minimum = sum_row_block(block, start, *column, (0, len(sources.sizes)), accumulator)
            distances.check_block(block, minimum, accumulator.own[start:stop].max())

        distances.run_row_blocks(accumulate_rows, len(rows), len(included), n_jobs, "Silhouette")
        return get_accumulated_sums(accumulator)

    return compute_row_sums
