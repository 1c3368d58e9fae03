import os

import numpy as np
import pytest

from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.datasets.semantickitti import SemanticKitti
from ocl3dss_ros.errors import InputError
from ocl3dss_ros.settings import Settings


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL3DSS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def count(kitti_folder, monkeypatch):
    """Open the data set anew, and give its training counts and the scans that were read."""
    read = []
    checked_labels = SemanticKitti._checked_labels

    def recording(self, scene):
        read.append(scene.name)
        return checked_labels(self, scene)

    def counts_and_reads():
        read.clear()
        dataset = open_dataset(Settings(dataset="semantickitti", data=kitti_folder))
        return dataset.point_counts(dataset.train).tolist(), list(read)

    monkeypatch.setattr(SemanticKitti, "_checked_labels", recording)
    return counts_and_reads


@pytest.fixture
def truth(street_scans):
    return [[(labels == i).sum() for i in range(9)] for _, labels in street_scans[:2]]


def test_counts_are_gathered_once_and_kept_outside_the_data_set(count, truth, kitti_folder):
    files = set(kitti_folder.rglob("*"))
    assert count() == (truth, ["000000", "000001"])
    assert count() == (truth, [])
    assert set(kitti_folder.rglob("*")) == files


def test_only_a_changed_file_is_read_again(count, truth, kitti_folder):
    count()
    file = kitti_folder / "sequences/00/labels/000001.label"
    before = file.stat()
    np.full(before.st_size // 4, 10, "<u4").tofile(file)
    os.utime(file, (before.st_atime, before.st_mtime + 2))
    assert count() == ([truth[0], [before.st_size // 4] + [0] * 8], ["000001"])


def test_mending_a_file_does_not_mean_reading_all_again(count, truth, kitti_folder):
    file = kitti_folder / "sequences/00/velodyne/000001.bin"
    content = file.read_bytes()
    file.write_bytes(content[:-1])
    with pytest.raises(InputError):
        count()
    file.write_bytes(content)
    assert count() == (truth, ["000001"])


@pytest.mark.parametrize("kept", [0, 100, -30])
def test_a_damaged_cache_is_rebuilt(count, truth, cache_folder, kept):
    count()
    (file,) = cache_folder.rglob("*.npz")
    file.write_bytes(file.read_bytes()[:kept])
    assert count() == (truth, ["000000", "000001"])
    assert count() == (truth, [])


def test_an_unwritable_cache_costs_one_warning(count, truth, cache_folder, caplog):
    cache_folder.write_text("a file where the folder should be")
    assert count()[0] == count()[0] == truth
    (warning,) = caplog.messages
    assert "OCL3DSS_CACHE" in warning
