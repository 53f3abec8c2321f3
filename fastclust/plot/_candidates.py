"""Names for the candidates of a parameter search."""

from ..selection._search_result import ParameterSearch, format_parameters


def get_varying_parameters(search: ParameterSearch) -> list[str]:
    """The parameters that differ among the candidates, or all if none does."""
    names = list(dict.fromkeys(name for params in search.params for name in params))
    varying = [n for n in names if len({repr(params.get(n)) for params in search.params}) > 1]
    return varying or names


def format_candidates(search: ParameterSearch) -> tuple[str, list[str]]:
    """An axis title, and a tick label for each candidate."""
    names = get_varying_parameters(search)

    def format_value(name: str, value: object) -> str:
        return format_parameters({name: value}).removeprefix(f"{name}=")

    texts = [
        ", ".join(format_value(name, params.get(name, "-")) for name in names)
        for params in search.params
    ]
    return ", ".join(names), texts
