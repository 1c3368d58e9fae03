"""Every setting, once. Flags, ROS parameters, launch arguments and the reference derive from it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from .errors import InputError, suggestion
from .presets import defaults_for
from .refusals import reasons


def _text(value: Any) -> Any:
    """YAML and ROS turn `00` into a number and `[a, b]` into a list: read both as typed."""
    if isinstance(value, list | tuple):
        return ",".join(str(item).strip() for item in value)
    return str(value).strip() if isinstance(value, int | str | Path) else value


def _keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_text)]
Location = Annotated[Path, BeforeValidator(_text), AfterValidator(Path.expanduser)]
Keyword = BeforeValidator(_keyword)


def _about(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


class Settings(BaseModel):
    """Precedence, lowest first: defaults, `preset`, the `config` file, explicit values."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    config: Location | None = _about(None, "A YAML file of settings.")
    preset: Annotated[Literal["paper"], Keyword] | None = _about(
        None, "Every value of the paper for this data set and strategy."
    )

    dataset: Annotated[
        Literal["street", "rooms", "semantickitti", "scannet", "s3dis", "none"], Keyword
    ] = _about("street", "The data set. street and rooms are synthetic; none has no classes.")
    data: Location | None = _about(None, "The data set's folder.")
    train_split: Text | None = _about(
        None, "A comma list of sequences or areas, or a list file. Default: the paper's."
    )
    val_split: Text | None = _about(None, "The same, for validation.")
    classes: Text | None = _about(None, "With dataset none: names for ids 0, 1, ...")

    order: Text = _about(
        "standard",
        "standard, easy_to_difficult, difficult_to_easy, or a comma list of class names.",
    )
    tasks: PositiveInt | None = _about(None, "Stop after this many tasks.")
    scenes_per_task: PositiveInt | None = _about(
        None, "Default: the number of scenes that have the most common class."
    )
    val_scenes: PositiveInt | None = _about(None, "Score on this many scenes, evenly spread.")
    label_points: PositiveInt | None = _about(
        None, "Keep this many labels of each labelled class in a scene, and as many of other."
    )
    scenario: Annotated[Literal["overlapped", "disjoint", "task", "domain"], Keyword] = _about(
        "overlapped",
        "overlapped is the paper's. disjoint removes classes still to come from training scenes; "
        "task tells the learner the task when scoring; domain makes a task of each sequence.",
    )
    classes_per_task: PositiveInt = _about(1, "New classes in each task.")
    first_task_classes: PositiveInt | None = _about(
        None, "Start with an offline task of this many classes, learned for `epochs` passes."
    )
    blur: float = _about(
        0.0, "The share of each task's scenes that arrive during a neighbouring task.", ge=0, le=0.5
    )
    epochs: PositiveInt | None = _about(
        None,
        "Passes of joint, and of an offline first task. "
        "Default: as many updates as a stream of one class a task makes.",
    )

    strategy: Annotated[
        Literal[
            "analytic",
            "partial_er",
            "ft",
            "mas",
            "lwf",
            "er",
            "yang",
            "lg_clip",
            "er_lg_clip",
            "joint",
        ],
        Keyword,
    ] = _about("analytic", "The way of learning.")
    backbone: Annotated[Literal["geometric", "unet_small", "res16unet34a"], Keyword] = _about(
        "unet_small", "Default: geometric for analytic, otherwise unet_small."
    )
    decoder: Annotated[Literal["conv", "transformer"], Keyword] = _about(
        "conv", "What turns a network's features into class scores."
    )
    inputs: Annotated[Literal["relative", "xyz"], Keyword] = _about(
        "relative",
        "What a network sees beside colour: height above the ground, place in the voxel and "
        "intensity, or the paper's coordinates.",
    )
    features: PositiveInt | None = _about(
        None,
        "Features a point: a network's final 1x1 layer, or analytic's random projection. "
        "Default: the backbone's own.",
    )
    voxel_size: float = _about(0.2, "Metres. The default suits the data set and backbone.", ge=1e-3)
    batch_size: PositiveInt = _about(1, "New clouds an update; replay adds as many.")
    memory_size: PositiveInt = _about(8, "Replay slots a class.")
    unknown: bool = _about(
        False, "Points unlike any learned class get 65535. Always off when scoring."
    )

    optimizer: Annotated[Literal["sgd", "adamw"], Keyword] = _about(
        "adamw", "sgd has momentum 0.9."
    )
    learning_rate: PositiveFloat = _about(2e-3, "The backbone's. The default suits the strategy.")
    decoder_learning_rate: PositiveFloat | None = _about(None, "Default: learning_rate.")
    method_weight: NonNegativeFloat = _about(
        1.0, "The weight of the strategy's own loss term, the paper's lambda."
    )
    background: bool = _about(
        True, "Learn other points as a background output; false ignores them."
    )
    balance: float = _about(
        0.0,
        "Weigh a label by its count to minus this power: 1 makes all equal. "
        "On for partial_er and joint.",
        ge=0,
        le=1,
    )
    averaging: float = _about(
        0.0,
        "Predict with a running average of the weights, which keeps this share at each update. "
        "On for partial_er and joint.",
        ge=0,
        lt=1,
    )
    dice: bool = _about(False, "Add the Dice loss, at the paper's weight of 50.")
    augment: bool = _about(False, "Turn, mirror and scale each training scan.")
    text_encoder: Text = _about(
        "clip", "For lg_clip: clip, minilm, an open_clip model name, or a weights file or folder."
    )

    engine: Annotated[Literal["auto", "cpu", "torch", "minkowski"], Keyword] = _about(
        "auto", "The sparse convolution engine. auto takes the fastest that works."
    )
    recompute: bool = _about(
        False, "Recompute activations in the backward pass: less memory, the same result."
    )
    device: Annotated[str, Keyword] = _about(
        "cpu", "cpu, cuda or cuda:N.", pattern=r"^(cpu|cuda(:\d+)?)$"
    )
    threads: PositiveInt | None = _about(None, "Default: every core that the process may use.")
    seed: NonNegativeInt = _about(0, "Keys every random draw.")
    checkpoint: Location | None = _about(None, "Where a benchmark saves its learner at the end.")
    output: Location = _about(Path("runs/latest"), "The folder for results.json and report.html.")
    node_timeout: float = _about(
        20.0, "Seconds of silence after which a benchmark's node counts as dead.", ge=3
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_one_line(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _layer(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        given = _named(values)
        if given.get("config") is not None:
            given = {**_read_file(Path(_text(given["config"])).expanduser()), **given}
        return {**defaults_for({name: _keyword(value) for name, value in given.items()}), **given}

    @model_validator(mode="after")
    def _make_sense(self) -> "Settings":
        for reason in reasons(self):
            raise InputError(reason)
        return self

    def resolved(self) -> dict[str, Any]:
        """Every value as JSON: enough to make these settings again without the `config` file."""
        return self.model_dump(mode="json", exclude={"config"})


def thread_count(settings: Settings) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return settings.threads or cores or 1


def _named(values: Mapping[Any, Any], where: str = "") -> dict[str, Any]:
    """Check the names. An empty value is no value, and None only where the setting allows it."""
    named: dict[str, Any] = {}
    for key, value in values.items():
        name = str(key).strip().lower().replace("-", "_")
        if name not in Settings.model_fields:
            raise InputError(
                f"unknown setting '{key}'{where}: {suggestion(name, Settings.model_fields)}"
            )
        if isinstance(value, str):
            value = value.strip()
        if value == "null":
            value = None
        if value != "" and (value is not None or Settings.model_fields[name].default is None):
            named[name] = value
    return named


def _read_file(path: Path) -> dict[str, Any]:
    try:
        # Every value stays text for the model to read: YAML's own typing takes 010 for 8.
        values = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except OSError as error:
        raise InputError(f"config: cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"config: {path} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InputError(f"config: {path} must hold 'name: value' lines")
    return _named(values, f" in {path}")


def _one_line(error: ValidationError) -> str:
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return str(cause)
    message = first["msg"][0].lower() + first["msg"][1:]
    return f"{first['loc'][0]}: {message}, not {first['input']!r}"
