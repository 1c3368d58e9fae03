import pytest
from live_parts import STORES


@pytest.fixture(autouse=True)
def closed_stores():
    """An open lock would warn whenever it is collected, in a later test that counts warnings."""
    yield
    while STORES:
        STORES.pop().close()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"
