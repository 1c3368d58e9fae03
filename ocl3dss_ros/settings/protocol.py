"""The settings of the data and the protocol."""

from typing import Annotated, Literal

from pydantic import BaseModel, PositiveInt

from .fields import Group, Keyword, Location, Scope, Text
from .names import known_name


class ProtocolSettings(BaseModel):
    """Which scans a benchmark plays, in which order and with which labels."""

    dataset: Annotated[Text, known_name("dataset")] = Group.DATA(
        "street", "The data set. street and rooms are synthetic; none has no classes."
    )
    data: Location | None = Group.DATA(None, "The data set's folder, or a bag.", Scope.USE)
    train_split: Text | None = Group.PROTOCOL(
        None, "The sequences or areas to train on: a comma list or a file. Default: the usual."
    )
    val_split: Text | None = Group.PROTOCOL(
        None, "The scenes to score on, given as train_split is."
    )
    classes: Text | None = Group.DATA(None, "With dataset none: names for ids 0, 1, ...", Scope.USE)
    order: Text = Group.PROTOCOL(
        "standard",
        "standard, easy_to_difficult, difficult_to_easy, or a comma list of class names.",
    )
    tasks: PositiveInt | None = Group.PROTOCOL(None, "Stop after this many tasks.")
    scenes_per_task: PositiveInt | None = Group.PROTOCOL(
        None, "The scenes in each task. Default: as many as have the most common class."
    )
    val_scenes: PositiveInt | None = Group.PROTOCOL(
        None, "Score on this many scenes, evenly spread."
    )
    score_every: PositiveInt | None = Group.PROTOCOL(
        None, "Also score within each task, each time that this many clouds have been learned."
    )
    ignore_unannotated: bool = Group.PROTOCOL(
        False,
        "Leave the points that the data set marks as unannotated unlabelled, instead of other. "
        "On by default for semantickitti19 and nuscenes, and always for a plug-in.",
    )
    label_points: PositiveInt | None = Group.PROTOCOL(
        None, "Keep this many labels of each labelled class in a scene, and as many of other."
    )
    scenario: Annotated[Literal["overlapped", "disjoint", "task", "domain"], Keyword] = (
        Group.PROTOCOL(
            "overlapped",
            "overlapped is the paper's. disjoint removes classes still to come from training "
            "scenes; task tells the learner the task when scoring; domain makes a task of each "
            "sequence.",
        )
    )
    classes_per_task: PositiveInt = Group.PROTOCOL(1, "New classes in each task.")
    first_task_classes: PositiveInt | None = Group.PROTOCOL(
        None, "Start with an offline task of this many classes, learned for `epochs` passes."
    )
    blur: float = Group.PROTOCOL(
        0.0, "The share of each task's scenes that arrive during a neighbouring task.", ge=0, le=0.5
    )
    epochs: PositiveInt | None = Group.PROTOCOL(
        None,
        "Passes of joint, and of an offline first task. "
        "Default: as many updates as a stream of one class a task makes.",
    )
