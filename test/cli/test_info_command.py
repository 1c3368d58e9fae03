import os
import re
import subprocess
import sys

import numpy as np
import pytest
from model_files import RELEASED, released, saved, small, with_plugin
from teaching_scene import BOX, POST, SCAN, TRUTH

from ocl3dss_ros import OTHER, Scan
from ocl3dss_ros.cli import main
from ocl3dss_ros.io import checkpoint

FILES = sorted(f"{p.parent.name}/{p.name.split('.')[0]}" for p in RELEASED.glob("0.1.0*/*.xz"))


@pytest.fixture
def info(capsys):
    def lines(*arguments):
        assert main(["info", *map(str, arguments)]) == 0
        return [re.sub("  +", "|", line.strip()) for line in capsys.readouterr().out.splitlines()]

    return lines


def test_it_says_what_taught_each_class(info, tmp_path):
    learner = small(classes="ground,spare,late", batch_size=2, robot_name="north", up="-y")
    for scan in SCAN, Scan(SCAN.xyz):
        learner.learn(scan, np.where(TRUTH == 0, 0, OTHER))
    learner.teach(SCAN, POST, "slip"), learner.teach(SCAN, BOX, "box"), learner.forget("slip")
    learner.learn(SCAN, np.where(TRUTH == 2, 2, OTHER))
    lines = info(path := saved(learner, tmp_path / "model"))
    assert re.fullmatch(rf"File:\|{path}, format 3, [\d.]+ [kM]B", lines[0])
    assert {
        "Model: analytic, version 3",
        "Classes: 2 learned of 4",
        "0|ground|yes|2 scans|geometry only, intensity",
        "1|spare|no|-",
        "2|late|no|1 scan waiting",
        "4|box|yes|1 click|intensity",
        "box|1.00 m",
        "Forgotten ids, never used again: 3",
    } <= set(lines)
    settings = dict(line.split("|") for line in lines[lines.index("Settings:") + 1 :])
    assert settings["voxel_size"] == "0.2"
    assert not {"learning_rate", "threads", "order", "topic"} & set(settings)
    assert {f"Id:|{learner.content_id}", "up|-y"} <= set(lines)
    made = r"by north on \d{4}-\d\d-\d\d [\d:]{8}"
    assert any(re.fullmatch(rf"box\|{made}", line) for line in lines)
    assert any(line.startswith("north|1|1|") for line in lines)
    *others, click = info(path, "--clicks")
    assert others == [*lines, "", "Clicks: 1"]
    assert re.fullmatch(rf"click 2 \(box at 2.0, 2.5, -1.1\) {made}", click)


def test_it_lists_the_names_that_wait_for_a_click(info, tmp_path):
    learner = small()
    learner.edit_classes(lambda table: table.with_name("kerb"))
    assert "kerb" in "\n".join(info(saved(learner, tmp_path / "model")))


def test_a_model_may_know_nothing(info, tmp_path):
    lines = info(saved(small(), tmp_path / "model"), "--clicks")
    assert {"Classes: 0 learned of 0", "Clicks: 0"} <= set(lines)


@pytest.mark.parametrize("name", FILES)
def test_every_released_file_is_shown(name, info, tmp_path):
    text = "\n".join(info(released(name, tmp_path), "--clicks"))
    strategy = name.partition("/")[2]
    assert "format 1" in text and "version 1" in text and f"strategy|{strategy}" in text
    assert re.search(r"\|yes\|\d+ scan" if strategy == "analytic" else r"\|yes\|labels", text)
    assert ("\nlearning_rate|" in text) == (strategy != "analytic")
    assert ("memory_size" in text) == ("er" in strategy)
    assert ("click 1 (pelouse é)" in text) == (name == "0.1.0/analytic")


def test_it_imports_neither_torch_nor_a_plugin_and_suits_any_locale(tmp_path):
    mark = with_plugin(network := released("0.1.0/mas", tmp_path), "strategy")
    analytic = saved(small(classes="é"), tmp_path / "analytic")
    code = (
        "import sys; from ocl3dss_ros.cli import main; "
        "assert not any(main(['info', path]) for path in sys.argv[1:]); "
        "assert 'torch' not in sys.modules"
    )
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    text = subprocess.check_output([sys.executable, "-c", code, network, analytic], env=environment)
    assert b"plugin.py:Part" in text and rb"\xe9" in text and not mark.exists()


def test_names_stay_text(info, tmp_path):
    learner = small()
    learner.teach(SCAN, BOX, "[/b]\x1b[31m\n:cat:\u202e箱")
    text = "\n".join(info(saved(learner, tmp_path / "a\x1bb"), "--clicks"))
    assert text.count(r"[/b]\x1b[31m\n:cat:\u202e箱") == 4 and "\x1b" not in text


def test_a_reader_that_has_gone_causes_no_traceback(tmp_path):
    command = [sys.executable, "-m", "ocl3dss_ros", "info", released("0.1.0/analytic", tmp_path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert not process.stderr.read()


@pytest.mark.parametrize("name", ["absent", "notes", "scores", pytest.param("x" * 300, id="long")])
def test_another_file_is_refused_by_name(name, tmp_path, capsys):
    (tmp_path / "notes").write_text("a shopping list")
    checkpoint.write(tmp_path / "scores", {"clouds": 3})
    assert main(["info", str(tmp_path / name)]) == 2
    assert name in capsys.readouterr().err
