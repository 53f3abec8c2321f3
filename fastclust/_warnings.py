"""Warnings that point to the caller's line, however deep in the package they arise."""

import os
import warnings

_PACKAGE_PREFIX = os.path.dirname(__file__) + os.sep


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_PREFIX,))
