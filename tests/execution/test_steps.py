from itertools import count

import pytest

from fastclust._execution.steps import run_steps


def test_results_come_in_order():
    def task(job):
        yield from [None] * (100 - 20 * job)
        return job

    assert run_steps(task, 5, 3) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("failing", [0, 1])
def test_an_interrupt_ends_the_other_jobs(failing):
    def task(job):
        for step in count():
            if job == failing and step == 1000:
                raise KeyboardInterrupt
            yield

    with pytest.raises(KeyboardInterrupt):
        run_steps(task, 2, 2)
