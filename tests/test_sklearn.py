import pytest

from fastclust import _sklearn


@pytest.mark.parametrize("name", _sklearn.PRIVATE_NAMES)
def test_private_name_exists(name):
    assert getattr(_sklearn, name) is not None
