"""A robot's install: without torch, on Arm, or where nothing can be written."""

import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import psutil
import pytest
from hiding import command_without, path_without
from nodes import ending, start, wait_until
from packaging.requirements import Requirement
from toys import toy_scan

from ocl3dss_ros import InputError, Learner, Settings, __version__
from ocl3dss_ros.cli import main
from ocl3dss_ros.native.kernels import fingerprint
from ocl3dss_ros.ros.standalone import require_ros

ROOT = Path(__file__).parents[1]
WITHOUT_TORCH = command_without("torch")


@pytest.fixture
def declared(monkeypatch):
    """The arguments of setup.py."""
    found = {}
    monkeypatch.setattr("setuptools.setup", lambda **arguments: found.update(arguments))
    runpy.run_path(str(ROOT / "setup.py"))
    return found


def wanted(lines, **environment):
    requirements = map(Requirement, lines)
    return [r for r in requirements if not r.marker or r.marker.evaluate(environment)]


def test_the_version_is_written_in_package_xml_alone(declared):
    assert f"<version>{__version__}</version>" in (ROOT / "package.xml").read_text()
    assert declared["version"] == __version__
    assert not re.search("^version:", (ROOT / "CITATION.cff").read_text(), re.MULTILINE)


def test_the_version_is_the_checkouts_or_else_the_installed_one(tmp_path):
    def version():
        code = "import sys; sys.path += ['.']; import ocl3dss_ros; print(ocl3dss_ros.__version__)"
        command = [sys.executable, "-I", "-S", "-c", code]  # With the standard library alone.
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    (package := tmp_path / "ocl3dss_ros").mkdir()
    for name in ("__init__.py", "version.py"):
        shutil.copy(ROOT / "ocl3dss_ros" / name, package)
    (tmp_path / "package.xml").write_text("<package><name>a</name><version>1</version></package>")
    assert version() == "unknown"
    (info := tmp_path / "ocl3dss_ros-7.dist-info").mkdir()
    (info / "METADATA").write_text("Name: ocl3dss_ros\nVersion: 7\n")
    assert version() == "7"
    package.rename(tmp_path / "installed")
    package.symlink_to(ROOT / "ocl3dss_ros")  # As colcon build --symlink-install makes it.
    assert version() == __version__


def test_the_light_install_has_no_torch_and_takes_under_1_gb(declared):
    pending, found = wanted(declared["install_requires"]), {}
    if not os.environ.get("ROS_DISTRO"):
        pending += wanted(declared["extras_require"]["ros"])
    while pending:
        if (requirement := pending.pop()).name.lower() not in found:
            installed = found[requirement.name.lower()] = distribution(requirement.name)
            for extra in ("", *requirement.extras):
                pending += wanted(installed.requires or (), extra=extra)
    files = {file.locate().resolve() for each in found.values() for file in each.files or ()}
    assert {"numba", "llvmlite", "lazrs"} <= set(found) and "torch" not in found
    assert sum(file.stat().st_size for file in files if file.is_file()) < 1e9


def test_on_arm_no_extra_asks_for_torch_or_the_ros_wheels(declared, monkeypatch):
    extras = declared["extras_require"]
    lines = [*extras["ros"], *extras["ros-test"], *extras["networks"]]
    assert not [line for line in extras["test"] if line.startswith("ros-")]
    on_x86, on_arm = (
        {each.name for each in wanted(lines, platform_machine=name)}
        for name in ("x86_64", "aarch64")
    )
    assert {"torch", "ros-rclpy"} <= on_x86 and on_arm == {"packaging", "setuptools"}
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setitem(sys.modules, "rclpy", None)
    with pytest.raises(InputError, match="no wheels for aarch64: install a ROS 2 distribution"):
        require_ros()


@pytest.mark.parametrize(
    ("variables", "kept", "has_wheels"),
    [
        (["MACHINE=x86_64", "ROS_DISTRO="], "", True),
        (["MACHINE=x86_64", "ROS_DISTRO=humble"], "numpy", False),
        (["MACHINE=aarch64", "ROS_DISTRO=humble"], "numpy|torch|torchvision", False),
    ],
)
def test_make_leaves_the_systems_own_packages_alone(variables, kept, has_wheels):
    command = ["make", "--dry-run", "--always-make", "demo", "label", "test", *variables]
    steps = subprocess.check_output(command, cwd=ROOT, text=True)
    assert f"'^({kept})=='" in steps and ("--system-site-packages" in steps) == bool(kept)
    assert ("[ros," in steps) == ("ros-test," in steps) == has_wheels
    assert steps.index("--upgrade 'pip") < steps.index("--editable")


@pytest.mark.skipif("ROS_DISTRO" in os.environ, reason="a distribution has tf2_msgs")
def test_only_a_process_that_asks_for_it_has_tf2_msgs(tf2):
    before = dict(os.environ), sys.path[:]
    assert tf2.message_type("tf2_msgs", "TFMessage")().transforms == []
    assert before == (os.environ, sys.path)
    assert "No module named 'tf2_msgs'" in ending(start("-c", "import tf2_msgs"))[1]


def test_without_a_compiler_the_install_goes_on(tmp_path):
    script = str(ROOT / "tools" / "ros_messages.py")
    code = f"import runpy, sys; sys.prefix = '.'; runpy.run_path({script!r}, run_name='__main__')"
    status, printed = ending(start("-c", code, cwd=tmp_path, env=os.environ | {"PATH": ""}))
    assert status == 0 and ("cannot be built without" in printed or "ROS_DISTRO" in os.environ)


@pytest.mark.parametrize("strategy", ["er", f"{ROOT}/examples/der.py:DarkReplay"])
def test_a_network_without_torch_names_the_remedy(strategy, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["benchmark", "--strategy", strategy]) == 2
    assert "pip install '.[networks]'" in capsys.readouterr().err
    with pytest.raises(InputError, match="torch is not installed"):
        Learner(Settings(strategy=strategy))


def test_segment_needs_no_torch(tmp_path):
    learner, (scan, truth) = Learner(Settings(features=32, threads=1)), toy_scan()
    learner.learn(scan, truth)
    learner.save(tmp_path / "saved")
    np.save(tmp_path / "a.npy", scan.xyz)
    command = ("segment", "saved", "a.npy", "--output", "a.laz")
    status, printed = ending(start("-c", WITHOUT_TORCH, *command, cwd=tmp_path))
    assert status == 0, printed


def test_live_runs_without_torch_from_a_read_only_install_and_home(tmp_path):
    """A file in the place of each folder stops root too, as permissions would not."""
    pytest.importorskip("rclpy")
    package = tmp_path / "ocl3dss_ros"
    shutil.copytree(ROOT / package.name, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    places = re.compile("XDG_|NUMBA_CACHE|ROS_HOME|ROS_LOG")
    variables = {name: value for name, value in os.environ.items() if not places.match(name)}
    (temporary := tmp_path / "temporary").mkdir()
    variables |= {"HOME": str(home), "TMPDIR": str(temporary)}
    variables["PYTHONPATH"] = path_without(tmp_path, "torch")
    flags = ["--data", ROOT / "bags" / "street", "--features", "32", "--deskew", "false"]
    command = [sys.executable, "-m", "ocl3dss_ros", "live", *flags, "--ros-args", "-r", "__ns:=/ro"]
    with (log := tmp_path / "log").open("w") as output:
        node = subprocess.Popen(command, cwd=tmp_path, env=variables, stderr=output)
    try:
        wait_until(lambda: node.poll() or "intensity is read from" in log.read_text(), 240)
        # It segments before it has the kernels for clicks, which others compile for it.
        wait_until(lambda: node.poll() or len([*temporary.rglob("*.nbi")]) > 1, 240)
        started = psutil.Process(node.pid).children(recursive=True)
        node.send_signal(signal.SIGINT)
        assert node.wait(60) == 0, log.read_text()
    finally:
        node.kill()
    assert "nothing will be saved" in log.read_text() and not [*tmp_path.rglob("*.nbi")]
    assert "happens only once" in log.read_text() and "Traceback" not in log.read_text()
    assert not any(map(psutil.Process.is_running, started))


def test_a_first_command_says_that_it_compiles_and_ends_quietly_at_ctrl_c(tmp_path):
    np.save(tmp_path / "a.npy", toy_scan()[0].xyz)
    model = ROOT / "ocl3dss_ros" / "learner" / "street.safetensors"
    command = [sys.executable, "-m", "ocl3dss_ros", "segment", model, "a.npy", "--output", "a.laz"]
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    # A shell ignores the signal in what it runs in the background, and children inherit that.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(command, cwd=tmp_path, env=variables, text=True, **options)
    first = process.stderr.readline()
    os.killpg(process.pid, signal.SIGINT)
    assert re.fullmatch(r"ocl3dss: compiling kernels, .* only once: \d+ of \d+\n", first)
    assert ending(process) == (130, "")


def test_cached_kernels_are_named_for_every_source_that_they_are_built_from(tmp_path, monkeypatch):
    from ocl3dss_ros.methods.analytic import projection
    from ocl3dss_ros.networks.sparse.cpu import parallel

    kernels = [each.py_func for each in vars(projection).values() if hasattr(each, "py_func")]
    folders = [ROOT / "ocl3dss_ros" / name for name in ("methods/analytic", "networks/sparse")]
    before = [*map(fingerprint, folders)]
    assert kernels[0].__qualname__.endswith(before[0]) and before[1] in parallel._work.__qualname__
    (tmp_path / "vectors.py").write_text("LANES = 1")
    monkeypatch.setattr("ocl3dss_ros.native.kernels.__file__", str(tmp_path / "kernels.py"))
    assert not set(before) & set(map(fingerprint.__wrapped__, folders))
