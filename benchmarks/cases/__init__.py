"""The table of cases: each module here contributes its ``CASES``.

`benchmarks.compare` imports them under other versions, so a case imports newer names in its setup.
"""

from importlib import import_module
from pkgutil import iter_modules

CASES = [
    case
    for module in iter_modules(__path__)
    for case in import_module(f"{__name__}.{module.name}").CASES
]
