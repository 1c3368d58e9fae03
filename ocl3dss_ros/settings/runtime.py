"""The settings of the hardware and of a run."""

from typing import Annotated, Literal

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from .fields import Group, Keyword, Location, Scope, Text


class RuntimeSettings(BaseModel):
    """Where the work is done, with which seed, and where its results go."""

    threads: PositiveInt | None = Group.HARDWARE(
        None, "The threads to use. Default: one a core.", Scope.PROCESS
    )
    engine: Annotated[Literal["auto", "cpu", "torch", "triton", "minkowski"], Keyword] = (
        Group.HARDWARE("auto", "The sparse convolution engine. auto takes the fastest that works.")
    )
    precision: Annotated[Literal["float32", "bfloat16"], Keyword] = Group.HARDWARE(
        "float32", "The precision of a convolution. bfloat16 changes results beyond rounding."
    )
    recompute: bool = Group.HARDWARE(
        False,
        "Recompute activations in the backward pass: less memory, the same result.",
        Scope.PROCESS,
    )
    device: Annotated[str, Keyword] = Group.HARDWARE(
        "cpu", "Where a network runs: cpu, cuda or cuda:N.", pattern=r"^(cpu|cuda(:\d+)?)$"
    )
    seed: NonNegativeInt = Group.GENERAL(0, "The seed of every random draw.")
    checkpoint: Location | None = Group.GENERAL(
        None,
        "The learner's file: a benchmark saves it at the end, and the live node as it goes.",
        Scope.USE,
    )
    start_from: Text | None = Group.GENERAL(
        None,
        "What a new learner starts from: the starter street, field or indoor, or a "
        "checkpoint, which is only read. Default: nothing.",
        Scope.PROCESS,
    )
    output: Location | None = Group.RUN(
        None, "The folder for the results. Default: one under runs/, named for the settings."
    )
    tensorboard: bool = Group.RUN(False, "Log each task's scores under output/tensorboard.")
    node_timeout: float = Group.RUN(
        20.0,
        "Seconds of silence after which a benchmark's node counts as dead. A message, or the start "
        "of a launched node, may take six times as long.",
        ge=3,
    )
