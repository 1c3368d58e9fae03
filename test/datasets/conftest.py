import pytest
from formats_on_disk import write_semantickitti

from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.errors import InputError
from ocl3dss_ros.settings import Settings


def _thinned(name, count):
    world = open_dataset(Settings(dataset=name))
    return [(scan[::40], labels[::40]) for scan, labels in map(world.read, world.train[:count])]


@pytest.fixture(scope="session")
def street_scans():
    return _thinned("street", 3)


@pytest.fixture(scope="session")
def room_scans():
    return _thinned("rooms", 6)


@pytest.fixture
def kitti_folder(tmp_path, street_scans):
    sequences = {"00": street_scans[:2], "08": street_scans[2:]}
    return write_semantickitti(tmp_path / "kitti" / "dataset", sequences)


@pytest.fixture
def refusal():
    """The one line that stops a run with these settings, before any training."""

    def message(**values):
        with pytest.raises(InputError) as caught:
            dataset = open_dataset(Settings(**values))
            dataset.point_counts([*dataset.train, *dataset.val])
        assert len(str(caught.value).splitlines()) == 1
        return str(caught.value)

    return message
