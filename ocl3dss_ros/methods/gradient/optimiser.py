"""The optimiser of a network that grows, and the strategy's own modules that it also trains."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from math import cos, pi
from typing import Any

import torch
from torch import Tensor, nn

from ...core.scan import Array
from ...networks.network import Network
from ...settings import Settings
from ...settings.presets import usual_decay
from ..method import State
from .strategy import Strategy

_MOMENTUM = 0.9
_SCHEDULES: dict[str, Callable[[float], float]] = {  # The rates' factor, by the share that is done.
    "constant": lambda _: 1.0,
    "cosine": lambda done: (1 + cos(pi * done)) / 2,
    "poly": lambda done: (1 - done) ** 0.9,
    "step": lambda done: 1.0 if done < 0.5 else 0.5,
}


class Optimiser:
    """A torch optimiser with a group for the backbone and one for all that comes after it."""

    def __init__(self, settings: Settings, backbone: Iterable[Tensor]) -> None:
        self._settings = settings
        self._rates = settings.learning_rate, settings.decoder_learning_rate
        groups: list[dict[str, Any]] = [{"params": list(backbone)}, {"params": []}]
        decay = settings.weight_decay
        if decay is None:
            decay = usual_decay(settings.optimizer)
        self._inner: torch.optim.Optimizer
        if settings.optimizer == "sgd":
            self._inner = torch.optim.SGD(
                groups, momentum=_MOMENTUM, weight_decay=decay, foreach=True
            )
        else:
            kind = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
            self._inner = kind(groups, weight_decay=decay, fused=True)

    @property
    def parameters(self) -> list[Tensor]:
        return [value for group in self._inner.param_groups for value in group["params"]]

    def set_head_parameters(self, parameters: Iterable[Tensor]) -> None:
        """Train these, and no others, beside the backbone."""
        backbone, rest = self._inner.param_groups
        in_backbone = set(backbone["params"])
        rest["params"] = [value for value in dict.fromkeys(parameters) if value not in in_backbone]
        for gone in set(self._inner.state) - set(self.parameters):
            del self._inner.state[gone]

    def step(self, done: float) -> None:
        """Move the parameters that have a gradient. `done` is the share of the task so far."""
        factor = _SCHEDULES[self._settings.learning_rate_schedule](done)
        for group, rate in zip(self._inner.param_groups, self._rates, strict=True):
            group["lr"] = factor * (rate or self._settings.learning_rate)
        self._inner.step()

    def state_of(self, parameter: Tensor) -> dict[str, Array]:
        return arrays(self._inner.state.get(parameter, {}))

    def restore(self, parameter: Tensor, state: Mapping[str, Array]) -> None:
        self._inner.state[parameter] = tensors(state, self._settings.device)


def arrays(values: Mapping[str, Tensor]) -> dict[str, Array]:
    """Tensors as NumPy arrays, for a state."""
    return {name: value.detach().cpu().numpy() for name, value in values.items()}


def tensors(values: Mapping[str, Array], device: str) -> dict[str, Tensor]:
    """Copies of a state's arrays."""
    return {name: torch.tensor(value, device=device) for name, value in values.items()}


class OwnModules:
    """The modules among a strategy's attributes. One is saved from its first gradient on."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._trained: set[str] = set()
        self._unclaimed: State = {}  # What was saved of modules that the strategy has yet to make.

    def prepare(self, network: Network, optimiser: Optimiser) -> bool:
        """Move them to the device. Returns whether any has just got its saved values."""
        device = self._strategy.settings.device
        modules = self._found(network)
        claimed = [name for name in modules if name in self._unclaimed]
        for module in modules.values():
            module.to(device)
        for name in claimed:
            saved = self._unclaimed.pop(name)
            modules[name].load_state_dict(tensors(saved["weights"], device))
            for key, parameter in modules[name].named_parameters():
                optimiser.restore(parameter, saved["optimizer"][key])
            self._trained.add(name)
        return bool(claimed)

    def parameters(self, network: Network, loss: Tensor) -> list[nn.Parameter]:
        """The parameters to train. Call it after a backward pass, which shows the ones in use."""
        modules = self._found(network)
        for name, module in modules.items():
            if any(value.grad is not None for value in module.parameters()):
                self._trained.add(name)
        own = [p for name in modules if name in self._trained for p in modules[name].parameters()]
        known: set[Tensor] = {*own, *network.parameters(), *self._optimised()}
        for leaf in _leaves(loss) - known:
            self._warn_of(leaf)
        return own

    def state(self, network: Network, optimiser: Optimiser) -> State:
        return self._unclaimed | {
            name: {
                "weights": arrays(module.state_dict()),
                "optimizer": {n: optimiser.state_of(p) for n, p in module.named_parameters()},
            }
            for name, module in self._found(network).items()
            if name in self._trained
        }

    def restore(self, state: State) -> None:
        """Keep the saved values, which go into the modules at the next `prepare`."""
        self._unclaimed = dict(state)

    def _warn_of(self, leaf: Tensor) -> None:
        holders = [
            name.partition(".")[0]
            for name, value in _attributes(self._strategy)
            if value is leaf or (isinstance(value, nn.Module) and leaf in set(value.parameters()))
        ]
        # Any other tensor is one that the loss made for itself.
        if holders or isinstance(leaf, nn.Parameter):
            what = f".{holders[0]}" if holders else " has a parameter that"
            warnings.warn(
                f"{type(self._strategy).__name__}{what} gets a gradient, but is not trained: "
                "detach it, or keep it in a module of its own, such as an nn.ParameterList, "
                "that is an attribute of the strategy",
                stacklevel=1,
            )

    def _found(self, network: Network) -> dict[str, nn.Module]:
        """The modules, but for the network's parts, their copies, and those with an optimiser."""
        found = {}
        taken = {*network.parameters(), *self._optimised()}
        teachers = Network, type(network.backbone), type(network.decoder)
        for name, value in _attributes(self._strategy):
            # In a plain list or dict, as in torch, a parameter is a copy that was put aside.
            is_lone = isinstance(value, nn.Parameter) and "." not in name
            module = nn.ParameterList([value]) if is_lone else value
            is_module = isinstance(module, nn.Module) and not isinstance(module, teachers)
            if is_module and set(module.parameters()) - taken:
                found[name] = module
                taken |= set(module.parameters())
        return found

    def _optimised(self) -> Iterator[Tensor]:
        for _, value in _attributes(self._strategy):
            if isinstance(value, torch.optim.Optimizer):
                yield from (p for group in value.param_groups for p in group["params"])


def set_to_eval(strategy: Strategy) -> None:
    """Switch off the dropout and the running statistics of a strategy's modules."""
    for _, value in _attributes(strategy):
        if isinstance(value, nn.Module):
            value.eval()


def _leaves(loss: Tensor) -> set[Tensor]:
    """The tensors in which a loss's gradient ends."""
    nodes: list[Any] = [loss.grad_fn]
    seen = {None, *nodes}
    for node in nodes:
        following = {earlier for earlier, _ in getattr(node, "next_functions", ())} - seen
        seen |= following
        nodes += following
    return {node.variable for node in nodes if hasattr(node, "variable")}


def _attributes(strategy: Strategy) -> Iterator[tuple[str, Any]]:
    """A strategy's attributes, with dotted names for the items of lists and dicts."""

    def walk(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Mapping | list | tuple):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                yield from walk(f"{name}.{key}", item)
        else:
            yield name, value

    for name, value in vars(strategy).items():
        yield from walk(name, value)
