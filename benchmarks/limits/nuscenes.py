"""The time and memory that opening nuScenes takes, on generated files of v1.0-trainval's sizes."""

import json
import os
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ocl3dss_ros import Settings
from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.datasets.nuscenes.challenge import LABEL_OF_CATEGORY, validation_scenes

VERSION = "v1.0-trainval"
SCENES = 850
SAMPLES = 34_149
# The records of a sample: its scan, the lidar's sweeps, and the other sensors' files.
FOLDERS = ["samples/LIDAR_TOP", *["sweeps/LIDAR_TOP"] * 9, *["sweeps/CAM_FRONT_LEFT"] * 67]


def token(number: int) -> str:
    return f"{number:032x}"


def file_of(sample: int, folder: str = FOLDERS[0]) -> str:
    return f"{folder}/n015-2018-07-18-11-07-57+0800__{folder.split('/')[1]}__{sample:016d}.pcd.bin"


def sample_data() -> Iterator[str]:
    links = ("token", "sample_token", "ego_pose_token", "calibrated_sensor_token", "prev", "next")
    sizes = {"timestamp": 1531883530449377, "fileformat": "pcd", "height": 900, "width": 1600}
    for sample in range(SAMPLES):
        common = dict.fromkeys(links, token(sample)) | sizes
        texts = {}
        for folder in set(FOLDERS):
            own = {"is_key_frame": folder == FOLDERS[0], "filename": file_of(sample, folder)}
            texts[folder] = json.dumps(common | own, indent=0)
        yield ",\n".join(texts[folder] for folder in FOLDERS)


def write_dataset(root: Path) -> None:
    for folder in (VERSION, "lidarseg", FOLDERS[0]):
        (root / folder).mkdir(parents=True)
    names = validation_scenes(VERSION)
    names += [f"scene-{2000 + n}" for n in range(SCENES - len(names))]
    tables = {
        "category": [{"name": name, "index": n} for n, name in enumerate(LABEL_OF_CATEGORY)],
        "log": [{"token": "log", "location": "boston-seaport"}],
        "scene": [{"token": name, "name": name, "log_token": "log"} for name in names],
        "sample": [
            {"token": token(n), "timestamp": n, "scene_token": names[n % SCENES]}
            for n in range(SAMPLES)
        ],
        "lidarseg": [
            {"sample_data_token": token(n), "filename": f"lidarseg/{token(n)}_lidarseg.bin"}
            for n in range(SAMPLES)
        ],
    }
    for name, records in tables.items():
        (root / VERSION / f"{name}.json").write_text(json.dumps(records, indent=0))
    with (root / VERSION / "sample_data.json").open("w") as file:
        file.writelines(("," if n else "[") + text for n, text in enumerate(sample_data()))
        file.write("]")
    for sample, record in enumerate(tables["lidarseg"]):
        (root / file_of(sample)).write_bytes(bytes(20))
        (root / record["filename"]).write_bytes(bytes(1))


def nuscenes() -> None:
    """It needs 2 GB of temporary space. The tables have their real sizes, and a scan one point."""
    with TemporaryDirectory() as folder:
        os.environ["OCL3DSS_CACHE"] = f"{folder}/cache"
        root = Path(folder, "nuscenes")
        write_dataset(root)
        size = (root / VERSION / "sample_data.json").stat().st_size
        print(f"sample_data.json: {SAMPLES * len(FOLDERS):,} records, {size / 1e9:.2f} GB")
        start = time.process_time()
        dataset = open_dataset(Settings(dataset="nuscenes", data=root))
        print(f"opening: {time.process_time() - start:.1f} s of CPU")
        for cache in ("empty", "filled"):
            start = time.process_time()
            scans = len(dataset.point_counts([*dataset.train, *dataset.val]))
            print(f"checking {scans:,} scans, cache {cache}: {time.process_time() - start:.1f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
