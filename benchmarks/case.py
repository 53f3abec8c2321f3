"""What a row of the benchmark table holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pkgutil import resolve_name

import numpy as np

OURS = "fastclust"


def make_allclose_check(rtol=1e-6, atol=1e-9):
    return lambda ours, theirs: np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol)


def genieclust(function, *arguments):
    """That peer's call, where it is installed: it has no build for Python 3.15."""
    if not find_spec("genieclust"):
        return {}
    return {"genieclust": partial(resolve_name(f"genieclust.{function}"), *arguments)}


@dataclass(frozen=True)
class Scaled:
    """A contender that does ``1 / factor`` of the job, because the whole would take too long."""

    call: Callable
    factor: float

    def __call__(self):
        return self.call()


@dataclass(frozen=True)
class SelfTimed:
    """A contender in another process, whose call returns ``(seconds, answer)``."""

    call: Callable


@dataclass(frozen=True)
class Case:
    """``setup()`` makes the data and returns ``{contender: call}``, with ours under OURS.

    ``check(our_answer, peer_answer)`` runs for each peer whose answer is not None.
    ``floors`` maps a peer, or "fastest", to the least speed-up that we aim for.
    """

    name: str
    setup: Callable[[], dict]
    floors: dict[str, float] = field(default_factory=dict)
    check: Callable = field(default_factory=make_allclose_check)
    quick: bool = False
