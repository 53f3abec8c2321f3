"""scikit-learn's unpatched functions, and the one access to its private API.

Each private name is imported on first use, as ``from .._sklearn import Interval``.
"""

from collections.abc import Callable
from typing import Any

from ._imports import import_dependency

PRIVATE_NAMES = {
    "HasMethods": "sklearn.utils._param_validation:HasMethods",
    "Interval": "sklearn.utils._param_validation:Interval",
    "InvalidParameterError": "sklearn.utils._param_validation:InvalidParameterError",
    "StrOptions": "sklearn.utils._param_validation:StrOptions",
    "validate_parameter_constraints": (
        "sklearn.utils._param_validation:validate_parameter_constraints"
    ),
    "validate_params": "sklearn.utils._param_validation:validate_params",
    "MetadataRequest": "sklearn.utils._metadata_requests:MetadataRequest",
    "MethodMetadataRequest": "sklearn.utils._metadata_requests:MethodMetadataRequest",
    "SetOutputMixin": "sklearn.utils._set_output:_SetOutputMixin",
    "safe_indexing": "sklearn.utils:_safe_indexing",
    "wrap_output": "sklearn.utils._set_output:_wrap_data_with_container",
    "VALID_METRICS": "sklearn.metrics.pairwise:_VALID_METRICS",
}


def __getattr__(name: str) -> Any:
    if name not in PRIVATE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, attribute = PRIVATE_NAMES[name].partition(":")
    return getattr(import_dependency(module), attribute)


def check_estimator_parameters(estimator: Any) -> None:
    """Check an estimator's parameters against its ``_parameter_constraints``."""
    # `_validate_params` would take most of its time to inspect the constructor.
    constraints = estimator._parameter_constraints
    parameters = {name: value for name, value in vars(estimator).items() if name in constraints}
    __getattr__("validate_parameter_constraints")(constraints, parameters, type(estimator).__name__)


def validate_parameters[F: Callable[..., Any]](constraints: dict[str, Any]) -> Callable[[F], F]:
    """``validate_params``, typed so that the decorated function keeps its signature."""
    decorator: Callable[[F], F] = __getattr__("validate_params")(
        constraints, prefer_skip_nested_validation=False
    )
    return decorator


def get_sklearn_function(name: str) -> Any:
    """A function of ``sklearn.metrics.pairwise``, even while `patch_sklearn` is on."""
    function = getattr(import_dependency("sklearn.metrics.pairwise"), name)
    return getattr(function, "sklearn_original", function)
