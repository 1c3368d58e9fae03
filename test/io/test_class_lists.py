import pytest

from ocl3dss_ros.datasets.semantickitti import read_classes
from ocl3dss_ros.errors import InputError
from ocl3dss_ros.io.class_lists import class_list_text, read_class_list


def names_in(tmp_path, text):
    (tmp_path / "classes.txt").write_text(text, "utf-8")
    return {n: info.name for n, info in read_class_list(tmp_path / "classes.txt").by_id.items()}


@pytest.mark.parametrize(
    "form",
    [
        *("{} {} # drivable, or not", "{} {}\t#ff0000", "{} {} // note", "{},{},# note"),
        *("{} - {}", "{}- {}", "{} -- {}", "{} \u2013 {}", "{} -> {}", "{} => {}", "{} | {}"),
        *("{}-{}", "{}.{}", "{}. {}", "({}) {}", "[{}] {}", "- {}: {}", '{}: "{}",  # note'),
        *("{1} # note", "- {1}"),
    ],
)
def test_a_list_is_read_as_people_type_it(tmp_path, form):
    text = "\n".join(form.format(*line) for line in enumerate(["road", "traffic-sign"]))
    assert names_in(tmp_path, text) == {0: "road", 1: "traffic-sign"}


def test_a_name_may_look_like_an_id_or_a_comment(tmp_path):
    names = ["3-wheeler", "C#", "lane #2"]
    assert names_in(tmp_path, "\n".join(names)) == dict(enumerate(names))


@pytest.mark.parametrize("line", ["0 road 128 64 128", "road - 0", "| 0 | road |"])
def test_further_columns_are_refused(tmp_path, line):
    with pytest.raises(InputError, match=r"line 1.*several columns"):
        names_in(tmp_path, line)


def test_any_name_survives(tmp_path):
    odd = ["a # b", "- c", 'say "x"', "a;b", "k: 1", "7", "x\ny", "t\tu", "路", "a\\b", "'q'"]
    names = {3 * n: name for n, name in enumerate([*odd, "a 1 2 3", "a  b", "x\u2028z", "// y"])}
    assert names_in(tmp_path, class_list_text(names)) == names


@pytest.mark.parametrize("again", ["  40: kerb", "  '40': kerb", "  040: kerb", "labels:\n  1: a"])
def test_yaml_may_not_repeat_an_id(tmp_path, again):
    (tmp_path / "classes.yaml").write_text(f"labels:\n  40: road\n{again}\n")
    with pytest.raises(InputError, match="line 3 repeats"):
        read_classes(tmp_path / "classes.yaml")


def test_yaml_is_read_as_it_is_written(tmp_path):
    (tmp_path / "classes.yaml").write_text("labels:\n  010: no\n  11: 1.50\n")
    classes = read_classes(tmp_path / "classes.yaml")
    assert {raw: info.name for raw, info in classes.items()} == {10: "no", 11: "1.50"}
