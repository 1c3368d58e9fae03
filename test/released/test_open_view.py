"""A stored run whose scene has the open answers. Every later release passes this unchanged."""

import json
from pathlib import Path

from ocl3dss_ros.cli import main

RUN = Path(__file__).with_name("open-view") / "run"


def test_it_goes_into_a_report_with_its_scene(tmp_path):
    assert main(["report", str(RUN), "--output", str(tmp_path)]) == 0
    score = json.loads((RUN / "results.json").read_text())["miou_open"][-1]
    assert f"{score:.1f}" in (tmp_path / "tables" / "miou_open.md").read_text()
    assert "A validation scene" in (tmp_path / "report.html").read_text()
