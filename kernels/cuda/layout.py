"""Constants that the CUDA kernels and their launch code share.

A block of threads computes a tile: the distances between two panels of PANEL_ROWS rows. Thread
``(a, b)`` keeps in registers the pairs of rows ``a + LANES * i`` and ``b + LANES * j``, for i
and j under REGISTER_ROWS. A panel is stored by feature, in an order that puts VECTOR_SIZE of
a thread's rows side by side.

The disk cache of a kernel notices edits to its own file only. Clear it after editing this one.
"""

LANES = 16
REGISTER_ROWS = 8
VECTOR_SIZE = 4
THREAD_COUNT = LANES * LANES
PANEL_ROWS = LANES * REGISTER_ROWS
# A chunk is the part of a panel that a block copies to shared memory with one load per thread.
CHUNK_SIZE = THREAD_COUNT * VECTOR_SIZE
CHUNK_FEATURES = CHUNK_SIZE // PANEL_ROWS

# Every launch has at least this many blocks, so each kernel ignores blocks beyond its work.
MIN_BLOCK_COUNT = 128

# The columns of a task table. All but the last mean what they do in `scores.distance_sums`.
CLUSTER, TARGET_START, TARGET_STOP, SOURCE_START, SOURCE_STOP, OUTPUT_START = range(6)
EUCLIDEAN, SQUARED_EUCLIDEAN, UNIT_COSINE, MANHATTAN = range(4)
