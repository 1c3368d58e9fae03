import pytest

from ocl3dss_ros import Learner, Settings


@pytest.fixture(scope="session")
def street():
    """The starter, for tests that teach it nothing."""
    return Learner(Settings(dataset="none", start_from="street", threads=1))
