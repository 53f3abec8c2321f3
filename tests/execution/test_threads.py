import threading
from contextlib import nullcontext

import pytest

from fastclust import config_context, get_config
from fastclust._execution.threads import reuse_thread_pool, run_blocks


@pytest.mark.parametrize("is_pooled", [False, True])
def test_workers_inherit_the_settings(is_pooled):
    barrier = threading.Barrier(2, timeout=30)

    def read_setting(_):
        barrier.wait()  # Each block then has its own thread.
        return get_config()["working_memory"]

    with reuse_thread_pool(2) if is_pooled else nullcontext():
        for mebibytes in 7, 9:
            with config_context(working_memory=mebibytes):
                assert run_blocks(read_setting, 2, 2) == [mebibytes] * 2
