import json
import shutil

import numpy as np
import pytest
from formats_on_disk import write_nuscenes

from ocl3dss_ros import UNLABELLED, Scan, Settings
from ocl3dss_ros.benchmark.protocol import open_stream
from ocl3dss_ros.core.scan import UNANNOTATED
from ocl3dss_ros.datasets import Scene, open_dataset
from ocl3dss_ros.datasets.nuscenes.challenge import validation_scenes

BOSTON, QUEENSTOWN = "boston-seaport", "singapore-queenstown"
# The challenge's index of each of the 32 categories. It ignores 0.
CHALLENGE = (0, 0, 7, 7, 7, 0, 7, 0, 0, 1, 0, 0, 8, 0, 2, 3)
CHALLENGE += (3, 4, 5, 0, 0, 6, 9, 10, 11, 12, 13, 14, 15, 0, 16, 0)
LABELS = [UNANNOTATED, *(n - 1 if n else UNLABELLED for n in CHALLENGE[1:-1]), UNANNOTATED]


def scan_of(number, frame):
    xyz = np.column_stack([np.full(32, number), np.full(32, frame), np.arange(32)])
    return Scan(xyz, np.arange(32) * 8)


def written(folder, places, version="v1.0-mini", frames=2):
    scenes = {
        number: (place, [(scan_of(number, frame), range(32)) for frame in range(frames)])
        for number, place in places.items()
    }
    return {"dataset": "nuscenes", "data": write_nuscenes(folder, scenes, version)}


@pytest.fixture
def mini(tmp_path):
    return written(tmp_path, {61: QUEENSTOWN, 103: BOSTON, 553: BOSTON, 916: QUEENSTOWN})


def drives(scenes):
    return sorted({int(scene.name[6:10]) for scene in scenes})


def edit_table(file, change):
    file.write_text(json.dumps(change(json.loads(file.read_text()))))


@pytest.mark.parametrize("chunk", [300, 1 << 20])
def test_scans_come_back_in_order_with_the_challenges_classes(mini, chunk, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.datasets.nuscenes._CHUNK_BYTES", chunk)
    dataset = open_dataset(Settings(**mini))
    assert dataset.train[1:3] == [
        Scene(QUEENSTOWN, "scene-0061/01"),
        Scene(BOSTON, "scene-0553/00"),
    ]
    keys = [(number, frame) for number in (61, 553, 103, 916) for frame in (0, 1)]
    for scene, key in zip([*dataset.train, *dataset.val], keys, strict=True):
        scan, labels = dataset.read(scene)
        np.testing.assert_array_equal(scan.xyz, scan_of(*key).xyz)
        np.testing.assert_array_equal(scan.intensity, scan_of(*key).intensity)
        assert labels.tolist() == LABELS and labels.dtype == np.uint16


def test_the_indices_are_those_of_category_json_despite_the_cache(mini):
    def counts():
        dataset = open_dataset(Settings(**mini))
        return dataset.point_counts(dataset.val[:1])[0].tolist()

    (mini["data"] / "lidarseg/v1.0-mini/scan103x99_lidarseg.bin").write_bytes(bytes([17] * 32))
    assert counts()[3] == 32
    edit_table(
        mini["data"] / "v1.0-mini/category.json",
        lambda rows: [row | {"index": 31 - row["index"]} for row in rows],
    )
    assert counts()[1] == 32


def test_the_full_version_wins_unless_it_has_only_labels_or_data_names_another(mini, tmp_path):
    val = [int(name[6:]) for name in validation_scenes("v1.0-trainval")]
    assert (len({*val}), sum(val)) == (150, 88948)  # From the devkit's list.
    written(tmp_path, dict.fromkeys([1, 61, *val], BOSTON), "v1.0-trainval", frames=1)
    full = open_dataset(Settings(**mini))
    assert (drives(full.train), drives(full.val)) == ([1, 61], val)
    chosen = open_dataset(Settings(**mini | {"data": tmp_path / "v1.0-mini"}))
    assert drives(chosen.train) == [61, 553] and len(chosen.read(chosen.val[0])[0]) == 32
    (tmp_path / "v1.0-trainval/scene.json").unlink()
    assert open_dataset(Settings(**mini)).val == chosen.val


def test_splits_name_scenes(mini, refusal):
    dataset = open_dataset(Settings(**mini, train_split="103,Scene-0916", val_split="0061"))
    assert (drives(dataset.train), drives(dataset.val)) == ([103, 916], [61])
    assert "both hold scene-0061" in refusal(**mini, val_split="61")
    assert "has no scene-0007" in refusal(**mini, train_split="7")
    assert "such as 61 or scene-0061" in refusal(**mini, train_split="boston")


def test_a_domain_is_a_location(mini):
    stream = open_stream(Settings(**mini, scenario="domain"))
    assert [task.name for task in stream.plan.tasks] == [QUEENSTOWN, BOSTON]


def _without(field):
    return lambda rows: [{key: row[key] for key in row.keys() - {field}} for row in rows]


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("category", _without("index"), "nuScenes' original: unpack nuScenes-lidarseg"),
        ("category", lambda rows: rows[1:], "32 official categories"),
        ("lidarseg", lambda rows: rows[1:], "do not fit together"),
        ("sample_data", lambda rows: rows[3:], "do not fit together"),
        ("sample_data", _without("token"), "sample_data.json is damaged"),
        ("scene", _without("name"), "scene.json is damaged"),
        ("log", lambda rows: 7, "log.json is damaged"),
    ],
)
def test_a_wrong_table_is_named(mini, refusal, table, change, cause):
    edit_table(mini["data"] / f"v1.0-mini/{table}.json", change)
    assert cause in refusal(**mini)


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("*/sample_data.json", lambda content: content[:-40], "ends early"),
        ("*/sample.json", lambda content: content[:-40], "is damaged"),
        ("samples/*/*.bin", lambda content: content[:-4], "truncated"),
        ("lidarseg/*/*.bin", lambda content: content[:-1], "31 labels"),
        ("lidarseg/*/*.bin", lambda content: b"\x20" * 32, "index 32"),
    ],
)
def test_a_damaged_file_is_named(mini, refusal, pattern, damage, cause):
    file = max(mini["data"].glob(pattern))
    file.write_bytes(damage(file.read_bytes()))
    message = refusal(**mini)
    assert str(file) in message and cause in message


def test_a_missing_part_of_the_download_is_named(mini, refusal, tmp_path):
    shutil.rmtree(tmp_path / "lidarseg")
    assert "_lidarseg.bin" in refusal(**mini)
    for file in tmp_path.glob("samples/LIDAR_TOP/log553_*"):
        file.unlink()
    assert "lacks 1 of the 2 scenes, first scene-0553" in refusal(**mini)
    (tmp_path / "v1.0-mini/lidarseg.json").unlink()
    assert "unpack nuScenes-lidarseg into" in refusal(**mini)
