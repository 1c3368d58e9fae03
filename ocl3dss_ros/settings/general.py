"""The settings of the data, the protocol and the learner."""

from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from .names import name_of
from .types import Keyword, Location, Pairs, Text, about


class GeneralSettings(BaseModel):
    config: Location | None = about(None, "A YAML file of settings.")
    preset: Annotated[Literal["paper"], Keyword] | None = about(
        None, "Every value of the paper for this data set and strategy."
    )

    dataset: Annotated[Text, AfterValidator(name_of("dataset"))] = about(
        "street", "The data set. street and rooms are synthetic; none has no classes."
    )
    data: Location | None = about(None, "The data set's folder, or a bag.")
    train_split: Text | None = about(
        None, "A comma list of sequences or areas, or a list file. Default: the paper's."
    )
    val_split: Text | None = about(None, "The same, for validation.")
    classes: Text | None = about(None, "With dataset none: names for ids 0, 1, ...")

    order: Text = about(
        "standard",
        "standard, easy_to_difficult, difficult_to_easy, or a comma list of class names.",
    )
    tasks: PositiveInt | None = about(None, "Stop after this many tasks.")
    scenes_per_task: PositiveInt | None = about(
        None, "Default: the number of scenes that have the most common class."
    )
    val_scenes: PositiveInt | None = about(None, "Score on this many scenes, evenly spread.")
    label_points: PositiveInt | None = about(
        None, "Keep this many labels of each labelled class in a scene, and as many of other."
    )
    scenario: Annotated[Literal["overlapped", "disjoint", "task", "domain"], Keyword] = about(
        "overlapped",
        "overlapped is the paper's. disjoint removes classes still to come from training scenes; "
        "task tells the learner the task when scoring; domain makes a task of each sequence.",
    )
    classes_per_task: PositiveInt = about(1, "New classes in each task.")
    first_task_classes: PositiveInt | None = about(
        None, "Start with an offline task of this many classes, learned for `epochs` passes."
    )
    blur: float = about(
        0.0, "The share of each task's scenes that arrive during a neighbouring task.", ge=0, le=0.5
    )
    epochs: PositiveInt | None = about(
        None,
        "Passes of joint, and of an offline first task. "
        "Default: as many updates as a stream of one class a task makes.",
    )

    strategy: Annotated[Text, AfterValidator(name_of("strategy"))] = about(
        "analytic", "The way of learning."
    )
    backbone: Annotated[Text, AfterValidator(name_of("backbone"))] = about(
        "unet_small", "Default: geometric for analytic, otherwise unet_small."
    )
    options: Pairs = about({}, "The plug-ins' own settings, as a mapping or as a=1,b=2.")
    decoder: Annotated[Literal["conv", "transformer"], Keyword] = about(
        "conv", "What turns a network's features into class scores."
    )
    inputs: Annotated[Literal["relative", "descriptors", "xyz"], Keyword] = about(
        "relative",
        "What a network sees beside colour: height above the ground, place in the voxel and "
        "intensity; those and analytic's descriptors; or the paper's coordinates. "
        "Default: descriptors for er, partial_er, joint and plug-ins, otherwise relative.",
    )
    features: PositiveInt | None = about(
        None,
        "Features a point: a network's final 1x1 layer, or analytic's random projection. "
        "Default: the network's own, or 1024 for analytic.",
    )
    voxel_size: float = about(0.2, "Metres. The default suits the data set and backbone.", ge=1e-3)
    batch_size: PositiveInt = about(1, "New clouds an update; replay adds as many.")
    memory_size: PositiveInt = about(8, "Replay slots a class.")
    unknown: bool = about(
        False, "Points unlike any learned class get 65535. Always off when scoring."
    )

    optimizer: Annotated[Literal["sgd", "adamw"], Keyword] = about("adamw", "sgd has momentum 0.9.")
    learning_rate: PositiveFloat = about(2e-3, "The backbone's. The default suits the strategy.")
    decoder_learning_rate: PositiveFloat | None = about(
        None, "The default suits the strategy, or is learning_rate."
    )
    method_weight: NonNegativeFloat = about(
        1.0,
        "The weight of the strategy's own loss term, the paper's lambda. "
        "The default suits the strategy.",
    )
    background: bool = about(True, "Learn other points as a background output; false ignores them.")
    balance: float = about(
        0.0,
        "Weigh a label by its count to minus this power: 1 makes all equal. "
        "On for partial_er and joint.",
        ge=0,
        le=1,
    )
    averaging: float = about(
        0.0,
        "Predict with a running average of the weights, which keeps this share at each update. "
        "On for partial_er and joint.",
        ge=0,
        lt=1,
    )
    dice: bool = about(False, "Add the Dice loss, at the paper's weight of 50.")
    augment: bool = about(False, "Turn, mirror and scale each training scan.")
    text_encoder: Text = about(
        "clip", "For lg_clip: clip, minilm, an open_clip model name, or a weights file or folder."
    )

    engine: Annotated[Literal["auto", "cpu", "torch", "triton", "minkowski"], Keyword] = about(
        "auto", "The sparse convolution engine. auto takes the fastest that works."
    )
    precision: Annotated[Literal["float32", "bfloat16"], Keyword] = about(
        "float32", "Of the products in a convolution. bfloat16 changes results beyond rounding."
    )
    recompute: bool = about(
        False, "Recompute activations in the backward pass: less memory, the same result."
    )
    device: Annotated[str, Keyword] = about(
        "cpu", "cpu, cuda or cuda:N.", pattern=r"^(cpu|cuda(:\d+)?)$"
    )
    threads: PositiveInt | None = about(None, "Default: every core that the process may use.")
    seed: NonNegativeInt = about(0, "Keys every random draw.")
    checkpoint: Location | None = about(
        None,
        "The learner's file: a benchmark saves it at the end, and the live node as it goes.",
    )
    output: Location | None = about(
        None, "The folder for the results. Default: one under runs/, named for the settings."
    )
    tensorboard: bool = about(False, "Log each task's scores under output/tensorboard.")
    node_timeout: float = about(
        20.0,
        "Seconds of silence after which a benchmark's node counts as dead. A message, or the start "
        "of a launched node, may take six times as long.",
        ge=3,
    )
