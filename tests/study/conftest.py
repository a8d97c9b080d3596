import pytest


@pytest.fixture
def bench(lab):
    return lab
