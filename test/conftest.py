import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["bag_fixtures", "sweep_fixtures"]

# Set before anything starts DDS, and inherited by every process that a test starts.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_LOCALHOST_ONLY"] = "1"
# A domain for each worker: on rare occasions, a node that leaves deadlocks Fast DDS in another.
os.environ["ROS_DOMAIN_ID"] = str(10 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 20)
# The workers share few cores, on which a thread that spins while it waits only slows the others.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection():
    """Collecting imports torch and much else, which the garbage collector need never search."""
    gc.disable()


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


def pytest_collection_modifyitems(items):
    """The slow files go first, or at the end one worker would finish them alone."""
    slow = {"test_benchmark_nodes.py": 2, "test_installs.py": 1, "ros": 1, "web": 1}
    slow |= {"strategies": 1, "test_plugins.py": 1, "test_benchmarks.py": 1}
    slow |= {"test_page.py": 1, "test_cpu_engine.py": 1, "test_any_edits.py": 1}
    items.sort(key=lambda item: -max(slow.get(part, 0) for part in item.path.parts[-3:]))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of statistics and embeddings."""
    os.environ["OCL3DSS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real samples are not beside this checkout, in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tf2():
    """tools/ros_messages.py, once its messages are there."""
    from tools import ros_messages

    try:
        ros_messages.build()
    except RuntimeError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return ros_messages


@pytest.fixture(scope="module")
def browser():
    from tools.page_user import chromium, find_chromium

    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH: install it")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    from toys import write_tiny_clip

    return write_tiny_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session")
def colour_clip(tmp_path_factory):
    from colour_clip import write_colour_clip

    return write_colour_clip(tmp_path_factory.mktemp("colour_clip"))


@pytest.fixture(scope="session")
def toy_kitti(tmp_path_factory):
    """Settings for a SemanticKITTI folder of toy scans, with three of the classes."""
    from formats_on_disk import write_semantickitti
    from toys import toy_scan

    folder = tmp_path_factory.mktemp("toy_kitti")
    sequences = {"00": range(3), "01": range(3, 6), "08": range(6, 8)}
    write_semantickitti(
        folder, {name: [*map(toy_scan, seeds)] for name, seeds in sequences.items()}
    )
    return {
        "dataset": "semantickitti",
        "data": folder,
        "train_split": "00,01",
        "order": "car,road,building",
        "threads": 1,
    }
