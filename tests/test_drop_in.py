import inspect
import re
from importlib import import_module

import pytest
import sklearn.metrics

import fastclust.metrics
from tests.subprocesses import run_python

MODULES = "metrics", "metrics.cluster", "metrics.pairwise"
SHARED = [
    (module, name)
    for module in MODULES
    for name in import_module(f"fastclust.{module}").__all__
    if inspect.isfunction(getattr(import_module(f"sklearn.{module}"), name, None))
]


def parameters(package, module, name):
    function = getattr(import_module(f"{package}.{module}"), name)
    listed = inspect.signature(function).parameters.values()
    return {p.name: (p.name, p.kind, repr(p.default)) for p in listed}


@pytest.mark.parametrize(("module", "name"), SHARED)
def test_parameters_are_sklearns_plus_keyword_only_extras(module, name):
    ours, theirs = (parameters(package, module, name) for package in ("fastclust", "sklearn"))
    assert [ours[key] for key in ours if key in theirs] == list(theirs.values())
    assert {ours[key][1] for key in ours if key not in theirs} <= {inspect.Parameter.KEYWORD_ONLY}


def test_other_names_are_forwarded():
    from fastclust.metrics import accuracy_score
    from fastclust.metrics.cluster import consensus_score
    from fastclust.metrics.pairwise import rbf_kernel

    assert accuracy_score is sklearn.metrics.accuracy_score
    assert consensus_score is sklearn.metrics.consensus_score
    assert rbf_kernel is sklearn.metrics.pairwise.rbf_kernel
    assert not hasattr(fastclust.metrics, "no_such_score")


def test_sklearns_own_tests_pass():
    output = run_python(
        """
        import sys, pytest
        suites = ["sklearn.metrics.cluster.tests", "sklearn.metrics.tests.test_pairwise"]
        sys.stdout, report = sys.stderr, sys.stdout
        status = pytest.main(["-q", "-p", "tests.sklearn_suite", "-p", "no:cacheprovider",
                              "--pyargs", *suites])
        print(sys.modules["sklearn.metrics.tests.test_pairwise"].pairwise_distances.__module__,
              file=report)
        sys.exit(status)
        """,
        SKLEARN_RUN_FLOAT32_TESTS=1,
    )
    assert re.match(r"fastclust\.", output)
