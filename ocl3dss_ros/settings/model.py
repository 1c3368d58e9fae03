"""The settings of the model."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, NonNegativeFloat, PositiveFloat, PositiveInt

from .groups import Group, Scope
from .names import name_of
from .types import Keyword, Pairs, Text


class ModelSettings(BaseModel):
    """The way of learning, and the network that it trains, if any."""

    strategy: Annotated[Text, AfterValidator(name_of("strategy"))] = Group.MODEL(
        "analytic", "The way of learning."
    )
    backbone: Annotated[Text, AfterValidator(name_of("backbone"))] = Group.MODEL(
        "unet_small", "What makes features. Default: geometric for analytic, or else unet_small."
    )
    options: Pairs = Group.MODEL({}, "The plug-ins' own settings, as a mapping or as a=1,b=2.")
    decoder: Annotated[Literal["conv", "transformer"], Keyword] = Group.NETWORK(
        "conv", "What turns a network's features into class scores."
    )
    inputs: Annotated[Literal["relative", "descriptors", "xyz"], Keyword] = Group.NETWORK(
        "relative",
        "What a network sees beside colour: height above the ground, place in the voxel and "
        "intensity; those and geometric descriptors; or the paper's coordinates. "
        "Default: descriptors for er, partial_er, joint and plug-ins, otherwise relative.",
    )
    features: PositiveInt | None = Group.MODEL(
        None,
        "Features a point: a network's final 1x1 layer, or analytic's random projection. "
        "Default: the network's own, or 1024 for analytic.",
    )
    voxel_size: float = Group.MODEL(
        0.2, "A voxel's side in metres. The default suits the data set and backbone.", ge=1e-3
    )
    batch_size: PositiveInt = Group.MODEL(1, "New clouds in an update. Replay doubles it.")
    memory_size: PositiveInt = Group.NETWORK(8, "The scans stored for each class.")
    unknown: bool = Group.MODEL(
        False, "Points unlike any learned class get 65535. Always off when scoring.", Scope.USE
    )
    optimizer: Annotated[Literal["sgd", "adamw"], Keyword] = Group.NETWORK(
        "adamw", "The optimiser. sgd has momentum 0.9."
    )
    learning_rate: PositiveFloat = Group.NETWORK(
        2e-3, "The backbone's learning rate. The default suits the strategy."
    )
    decoder_learning_rate: PositiveFloat | None = Group.NETWORK(
        None, "The decoder's learning rate. The default suits the strategy, or is learning_rate."
    )
    method_weight: NonNegativeFloat = Group.NETWORK(
        1.0,
        "The weight of the strategy's own loss term, the paper's lambda. "
        "The default suits the strategy.",
    )
    background: bool = Group.NETWORK(
        True, "Learn other points as a background output; false ignores them."
    )
    balance: float = Group.NETWORK(
        0.0,
        "Weigh a label by its count to minus this power: 1 makes all equal. "
        "On for partial_er and joint.",
        ge=0,
        le=1,
    )
    averaging: float = Group.NETWORK(
        0.0,
        "Predict with a running average of the weights, which keeps this share at each update. "
        "On for partial_er and joint.",
        ge=0,
        lt=1,
    )
    dice: bool = Group.NETWORK(False, "Add the Dice loss, at the paper's weight of 50.")
    augment: bool = Group.NETWORK(False, "Turn, mirror and scale each training scan.")
    text_encoder: Text = Group.NETWORK(
        "clip", "For lg_clip: clip, minilm, an open_clip model name, or a weights file or folder."
    )
