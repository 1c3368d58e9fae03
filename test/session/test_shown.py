"""What a live page shows stays true while the lidar is silent, or its bag loops."""

from queue import Queue

import numpy as np
import pytest
from live_parts import TOPIC, message, running, teach
from model_files import small
from teaching_scene import BOX, GROUND, SCAN

from ocl3dss_ros import InputError, Scan
from ocl3dss_ros.io.pointcloud2 import decode, scan_fields
from ocl3dss_ros.mapping.free_rule import FREE, NON_GROUND
from ocl3dss_ros.session.clicks import fingerprint
from ocl3dss_ros.session.display import map_content


@pytest.fixture
def mapped(path):
    """A session whose lidar has sent one cloud."""
    with running(path, fuse=True, web=True, free_classes="ground") as session:
        teach(session, ground=GROUND, box=BOX)
        cloud = decode(message(scan_fields(SCAN)))._replace(pose=np.eye(4))
        session.display.show(session.pipeline.run(cloud), is_last=True)
        yield session


def load_another(session):
    other = small()
    other.teach(SCAN, BOX, "crate")
    other.save(file := session.store.path.with_name("other"))
    return session.load(file)


@pytest.mark.parametrize(
    "edit",
    [lambda s: s.reset(), lambda s: s.forget("box"), lambda s: s.undo(), load_another],
    ids=["reset", "forget", "undo", "load"],
)
def test_the_map_goes_with_its_classes_without_a_further_cloud(mapped, edit):
    cleared = []
    mapped.on_cleared = lambda: cleared.append(True)
    edit(mapped).result(60)
    teach(mapped, post=BOX)
    assert (mapped.display.map, mapped.map_voxels, cleared) == (None, 0, [True])


def test_the_map_has_its_reasons_and_outlasts_other_edits(mapped):
    mapped.rename("box", "crate").result(60)
    teach(mapped, crate=BOX)
    mapped.undo().result(60)
    _, arrays = map_content(*mapped.display.map)
    assert arrays["reason"].dtype == np.uint8
    assert np.mean(arrays["reason"][arrays["label"] == 0] == FREE) > 0.8
    assert np.mean(arrays["reason"][arrays["label"] == 1] == NON_GROUND) > 0.8


def test_the_cloud_that_a_page_shows_is_held_after_a_loop_or_none(path):
    with running(path, web=True) as session:
        results = Queue()
        session.on_result = results.put

        def send(second):
            session.add_cloud(TOPIC, message(scan_fields(Scan(SCAN.xyz + second)), second))
            return results.get(timeout=60).cloud

        last = send(9)
        session.display.drawings.of(session.display.current(""))
        send(1)
        with pytest.raises(InputError, match="has passed"):
            session.hold(fingerprint(last.scan) + 1)
        assert not session.state()["source"]["is_held"]
        session.hold(fingerprint(last.scan)).result(60)
        assert session.display.current("").result.cloud.scan is last.scan
