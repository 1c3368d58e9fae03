from dataclasses import replace

from toys import toy_scan

from ocl3dss_ros import Settings
from ocl3dss_ros.features.geometric.v1 import GeometricExtractor
from ocl3dss_ros.methods.gradient.batch import SceneCache

EXTRACTOR = GeometricExtractor(0.2)
SETTINGS = Settings(strategy="er")
SCAN = toy_scan()[0]


def scene_of(cache, scan):
    with cache.borrowed(scan) as scene:
        return scene


def test_a_scan_is_known_by_its_content():
    cache = SceneCache(SETTINGS, EXTRACTOR)
    first = scene_of(cache, SCAN)
    assert scene_of(cache, replace(SCAN, xyz=SCAN.xyz.copy())) is first
    assert scene_of(cache, replace(SCAN, intensity=SCAN.intensity[::-1])) is not first


def test_a_scene_is_lent_once_at_a_time():
    cache = SceneCache(SETTINGS, EXTRACTOR)
    scene_of(cache, SCAN)
    with cache.borrowed(SCAN) as scene:
        assert scene_of(cache, SCAN) is not scene


def test_the_least_recent_scene_makes_room():
    one = scene_of(SceneCache(SETTINGS, EXTRACTOR), SCAN)
    cache = SceneCache(SETTINGS, EXTRACTOR, int(2.5 * (one.voxels.nbytes + one.inputs.nbytes)))
    scans = [replace(SCAN, intensity=SCAN.intensity + step) for step in range(3)]
    scenes = [scene_of(cache, scans[number]) for number in (0, 1, 0, 2)]
    assert scene_of(cache, scans[0]) is scenes[0]
    assert scene_of(cache, scans[1]) is not scenes[1]
