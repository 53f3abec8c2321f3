"""Times each case beside its peers and checks that their answers agree."""

from time import sleep

import pytest

from benchmarks.case import OURS
from benchmarks.cases import CASES
from benchmarks.timing import measure_min_time, measure_peak_bytes, time_call

SECONDS_PER_CONTENDER = 2.0


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, benchmark, request):
    if request.config.getoption("quick") and not case.quick:
        pytest.skip("not in the quick subset")
    peers = case.setup()
    ours = peers.pop(OURS)
    answer = ours()  # Compiles.
    sleep(0.2)  # The last peer's BLAS and OpenMP threads spin for a while.
    rounds = min(max(int(SECONDS_PER_CONTENDER / time_call(ours)[0]), 1), 20_000)
    benchmark.pedantic(ours, rounds=rounds)
    peak = measure_peak_bytes(ours)
    seconds = {}
    for name, call in peers.items():
        sleep(0.2)
        seconds[name], theirs = measure_min_time(call, SECONDS_PER_CONTENDER)
        if theirs is not None:
            case.check(answer, theirs)
    benchmark.extra_info.update(peak_bytes=peak, peers=seconds, floors=case.floors)
    request.config.measured.append((case, benchmark.stats.stats.min, peak, seconds))
