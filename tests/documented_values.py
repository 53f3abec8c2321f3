"""Turns ``expression  # value`` in the manual's examples into a check of that value."""

import ast
import re

import numpy as np

LITERAL = r"""-?\d+(?:\.\d+)?|True|False|\([^)]*\)|\[.*\]|\{.*\}|'[^']*'|"[^"]*\""""
VALUE_COMMENT = re.compile(rf"  # ({LITERAL})(?=$|[;:,] | [a-z])")


def check_value(actual, text):
    """Floats are compared at the digits shown. A tuple beside an array is its shape."""
    expected = ast.literal_eval(text)
    if isinstance(expected, tuple) and hasattr(actual, "shape"):
        actual = actual.shape
    if decimals := re.findall(r"\d\.(\d+)", text):
        if isinstance(expected, dict):
            assert list(actual) == list(expected)
            actual, expected = list(actual.values()), list(expected.values())
        tolerance = 0.5 * 10.0 ** -max(map(len, decimals))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance + 1e-12)
    else:
        np.testing.assert_equal(actual, expected)


def insert_checks(source):
    """Return the source with its checks, and their count."""
    lines, check_count = source.splitlines(), 0
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and (
            match := VALUE_COMMENT.search(lines[node.end_lineno - 1])
        ):
            value = node.value
            if ast.unparse(value).startswith("print("):
                value = value.args[0] if len(value.args) == 1 else ast.Tuple(value.args)
            node.value = ast.Call(ast.Name("check_value"), [value, ast.Constant(match[1])])
            check_count += 1
    return f"from tests.documented_values import check_value\n{ast.unparse(tree)}", check_count
