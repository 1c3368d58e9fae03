"""The settings of the model."""

from typing import Annotated, Literal

from pydantic import BaseModel, NonNegativeFloat, PositiveFloat, PositiveInt

from .fields import Group, Keyword, Location, Pairs, Scope, Text
from .names import known_name


class ModelSettings(BaseModel):
    """The way of learning, and the network that it trains, if any."""

    strategy: Annotated[Text, known_name("strategy")] = Group.MODEL(
        "analytic", "The way of learning."
    )
    backbone: Annotated[Text, known_name("backbone")] = Group.MODEL(
        "unet_small",
        "What makes features. Default for analytic: pretrained with dataset none, or else "
        "geometric. For other strategies: unet_small.",
    )
    backbone_weights: Location | None = Group.MODEL(
        None,
        "Pre-trained weights for the backbone: a network's checkpoint, or a state dict in "
        "safetensors. A saved model holds them, so it does not need the file.",
    )
    with_descriptors: bool = Group.MODEL(
        True, "For analytic on a backbone: read the geometric descriptors beside its features."
    )
    freeze_backbone: bool = Group.NETWORK(False, "Train the decoder alone.")
    options: Pairs = Group.MODEL({}, "The plug-ins' own settings, as a mapping or as a=1,b=2.")
    decoder: Annotated[Literal["conv", "transformer"], Keyword] = Group.NETWORK(
        "conv", "What turns a network's features into class scores."
    )
    inputs: Annotated[Literal["relative", "descriptors", "xyz", "plain"], Keyword] = Group.NETWORK(
        "relative",
        "What a network sees beside colour: height above the ground, place in the voxel and "
        "intensity; those and geometric descriptors; the paper's coordinates; or coordinates and "
        "intensity as the scan has them. Default: descriptors for er, er_ace, gdumb, partial_er, "
        "joint and plug-in strategies, otherwise relative.",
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
    replay_from: Annotated[Literal["all", "previous"], Keyword] = Group.NETWORK(
        "all", "The tasks whose stored scans are replayed. previous leaves the current one out."
    )
    memory_epochs: PositiveInt = Group.NETWORK(4, "For gdumb: its passes over the stored scans.")
    unknown: bool = Group.MODEL(
        False, "Points unlike any learned class get 65535. It changes no score.", Scope.USE
    )
    optimizer: Annotated[Literal["sgd", "adam", "adamw"], Keyword] = Group.NETWORK(
        "adamw", "The optimiser. sgd has momentum 0.9."
    )
    weight_decay: NonNegativeFloat | None = Group.NETWORK(
        None, "The optimiser's weight decay. Default: 0.01 for adamw, otherwise none."
    )
    learning_rate: PositiveFloat = Group.NETWORK(
        2e-3, "The backbone's learning rate. The default suits the strategy."
    )
    decoder_learning_rate: PositiveFloat | None = Group.NETWORK(
        None, "The decoder's learning rate. The default suits the strategy, or is learning_rate."
    )
    learning_rate_schedule: Annotated[Literal["constant", "cosine", "poly", "step"], Keyword] = (
        Group.NETWORK(
            "constant",
            "How the rates fall within each task of a benchmark: to zero along a cosine or with "
            "the power 0.9, or to half in the middle.",
        )
    )
    method_weight: NonNegativeFloat = Group.NETWORK(
        1.0,
        "The weight of the strategy's own loss term, the paper's lambda. "
        "The default suits the strategy.",
    )
    hinge: bool = Group.NETWORK(False, "For lg_clip: a triplet that meets its margin costs 0.")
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
