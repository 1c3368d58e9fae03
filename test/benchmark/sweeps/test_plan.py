from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from ocl3dss_ros import InputError, Settings
from ocl3dss_ros.benchmark.sweeps.plan import plan_runs, read_study
from ocl3dss_ros.reports.paper import PAPER

ROOT = Path(__file__).resolve().parents[3]
STUDIES = ROOT / "config" / "studies"
CLEAN = """\
base:
  train_split: 00
  voxel_size: 0.3
rows:
  - strategy: ft
  - strategy: er
    vary: {memory_size: [1, 010]}
vary:
  seed: [0, 1]
"""


@pytest.fixture
def plan(tmp_path, toy_kitti):
    def planned(text, encoding="utf-8", **flags):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        data = {name: toy_kitti[name] for name in ("dataset", "data", "order")}
        return plan_runs(tmp_path / "study.yaml", tmp_path / "out", {**data, **flags})

    return planned


def test_each_row_meets_each_varied_value(plan, tmp_path):
    runs = plan(CLEAN)
    assert list(runs) == [
        "strategy=ft,seed=0",
        "strategy=ft,seed=1",
        "strategy=er,memory_size=1,seed=0",
        "strategy=er,memory_size=10,seed=0",
        "strategy=er,memory_size=1,seed=1",
        "strategy=er,memory_size=10,seed=1",
    ]
    last = runs["strategy=er,memory_size=10,seed=1"]
    assert (last.strategy, last.memory_size, last.seed, last.voxel_size) == ("er", 10, 1, 0.3)
    assert last.output == tmp_path / "out" / "strategy=er,memory_size=10,seed=1"
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "  \r\n\r\n"), "utf-8"),
        (CLEAN.upper(), "utf-8"),
        (CLEAN.replace("voxel_size", "voxel-size"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_runs(plan, text, encoding):
    assert plan(text, encoding) == plan(CLEAN)


def test_pre_trained_weights_are_checked_first_and_name_no_folder(plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = "base: {strategy: ft}\nvary: {backbone_weights: [a, b]}"
    save_file({"kernel": np.zeros(1)}, "a")
    Path("b").write_text("no weights")
    with pytest.raises(InputError, match="b cannot be read as safetensors"):
        plan(study)
    save_file({"kernel": np.ones(1)}, "b")
    assert [name[:-8] for name in plan(study)] == ["pre-trained-"] * 2


def test_flags_replace_base_and_vary_but_not_a_row(plan):
    runs = plan(CLEAN, voxel_size="0.5", seed="7", memory_size="3")
    assert list(runs) == ["strategy=ft,seed=7", "strategy=er,memory_size=3,seed=7"]
    assert {run.voxel_size for run in runs.values()} == {0.5}
    runs = plan("rows: [{seed: 1}, {tasks: 1}]", seed="7")
    assert [run.seed for run in runs.values()] == [1, 7]
    with pytest.raises(InputError, match="every row has its own strategy"):
        plan(CLEAN, strategy="mas")


def test_a_run_that_comes_twice_runs_once(plan):
    assert list(plan("rows: [{strategy: er}, {strategy: ER, memory_size: 8}]")) == ["strategy=er"]


def test_a_plug_ins_options_vary_and_its_path_stays_out_of_the_folders(plan, tmp_path):
    row = f"strategy: '{ROOT}/examples/der.py:DarkReplay', vary: {{options.alpha: [0.1, 0.5]}}"
    runs = plan(f"base: {{checkpoint: model.safetensors}}\nrows: [{{{row}}}]").values()
    assert [run.options for run in runs] == [{"alpha": "0.1"}, {"alpha": "0.5"}]
    assert {run.output.parent for run in runs} == {tmp_path / "out"}
    assert all(run.checkpoint == run.output / "model.safetensors" for run in runs)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("base: [", "is not YAML"),
        ("- a", "a study must hold 'name: value' lines"),
        ("vari: {seed: [1]}", "did you mean 'vary'"),
        ("seed: [1]", "'seed' is a setting: indent it under base"),
        ("vary: {sead: [1]}", "unknown setting 'sead' in vary: did you mean 'seed'"),
        ("vary:\n  seed: 0, 1", "seed in vary: give a list"),
        ("vary: {seed: []}", "seed in vary: give a list"),
        ("vary:\n  seed: [0]\n  Seed: [1]", "line 3: 'Seed' comes twice"),
        ("rows: {strategy: ft}", "rows must be a list"),
        ("rows: [ft]", "row 1 must hold"),
        ("rows:\n- strategy: ft\n-\n", "row 2 is empty"),
        ("rows: [{seed: 1}]\nvary: {seed: [2]}", "seed is in row 1 and in vary"),
        ("base: {output: x}", "each run gets a folder under --output"),
        ("base: {options: alpha}", "options in base"),
        ("base: {checkpoint: a/b}", "give a file name alone"),
        ("vary: {seed: [0, -1]}", "the run with seed -1: seed:"),
        ("vary: {val_split: [08, 09]}", "the run with val_split 09: val_split:"),
        (f"vary: {{seed: {[*range(200)]}, tasks: {[*range(200)]}}}", "more than 10000 runs"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_study_is_refused_in_one_line(plan, text, cause):
    with pytest.raises(InputError) as refusal:
        plan(text)
    message = str(refusal.value)
    assert cause in message and "study.yaml" in message and "\n" not in message


def settings_of(study):
    return [Settings(**{**base, **own}) for base, own in read_study(study, {})]


def test_the_tables_studies_are_exactly_the_papers_rows():
    tables = [settings_of(STUDIES / f"table{number}.yaml") for number in range(1, 10)]
    assert [len(rows) for rows in tables] == [2, 2, 4, 9, 8, 8, 6, 11, 14]
    published = []
    for dataset, paper in PAPER.items():
        for row in paper.rows:
            published.append(
                Settings(preset="paper", dataset=dataset, device="cuda", **row.settings)
            )
            assert published[-1] in tables[row.table - 1]
            assert len(row.miou) == len(paper.after)
    assert all(run in published for rows in tables for run in rows)


@pytest.mark.parametrize(
    ("name", "varied"),
    [
        ("figure2_order", "order"),
        ("figure3_learning_rate", "learning_rate"),
        ("figure4_mas_weight", "method_weight"),
        ("small", "order"),
    ],
)
def test_the_other_studies_vary_their_subject(name, varied):
    assert len({getattr(run, varied) for run in settings_of(STUDIES / f"{name}.yaml")}) >= 3


def test_a_shared_setting_gets_a_warning_only_if_no_run_uses_it(plan, caplog):
    rows = "[{strategy: er}, {strategy: analytic, vary: {learning_rate: [0.1, 0.2]}}]"
    plan(f"base: {{memory_size: 3, method_weight: 3}}\nrows: {rows}")
    assert sorted(text.split()[0] for text in caplog.messages) == [
        "learning_rate",
        *["method_weight"] * 2,
    ]
