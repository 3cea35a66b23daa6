"""Watching one forward pass, to find every call of an activation: a module's, or a plain function's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from afbench.networks.swapping.formulas import Lineage, Lineages
from afbench.networks.swapping.recognising import FUNCTIONS, is_activation


@dataclass(eq=False)
class Call:
    owner: str  # the activation module, or the module whose `forward` calls the function
    is_plain: bool
    kind: str  # the module's class, or the function's name
    original: Callable[[Tensor], Tensor]
    place: tuple[Any, ...]  # equal for one call in training and in evaluation
    layer: str | None  # the last module with parameters that ran before it
    channels: int
    channels_last: bool
    before: Lineage
    x: Tensor
    y: Tensor = field(init=False)
    versions: tuple[int, int] = field(init=False)  # of x and y when it returned
    node: Any = field(init=False)  # y's place in autograd's graph

    @property
    def name(self) -> str:
        return f"{self.owner}.{self.kind}".lstrip(".") if self.is_plain else self.owner


@dataclass
class Pass:
    calls: list[Call]
    lineages: Lineages
    outputs: list[Tensor]
    last_layer: str | None


class _Watcher(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.lineages = Lineages()
        self.modules: list[str] = []  # those that are running, outermost first
        self.inside: Call | None = None  # an activation module that is running
        self.recognised: dict[str, bool] = {}
        self.probing = False
        self.last_layer: str | None = None  # the last module with parameters of its own
        self.last_width, self.channels_were_last = 0, False

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self.inside or self.probing or not self.modules:
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "").strip("_")
        if func in FUNCTIONS and args:
            call = self._begin(self.modules[-1], True, name, partial(_call_with, func, args[1:], kwargs), args[0])
            return self._end(call, func(*args, **kwargs))
        output = func(*args, **kwargs)
        self.lineages.note_operation(name, (args, kwargs), output, self.modules[-1])
        if name in ("linear", "addmm", "layer_norm", "embedding"):
            self.last_width, self.channels_were_last = output.shape[-1], True
        elif name.startswith("conv") or name in ("batch_norm", "group_norm"):
            self.last_width, self.channels_were_last = output.shape[1], False
        return output

    def enter(self, name: str, module: nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if self.probing:
            return
        self.modules.append(name)
        if self.inside:
            return
        takes_one_tensor = len(arguments) == 1 and not keywords and isinstance(arguments[0], Tensor)
        if takes_one_tensor and self._recognises(name, module, arguments[0]):
            with self._probing():
                self.inside = self._begin(name, False, type(module).__name__, module, arguments[0])
        elif list(module.parameters(recurse=False)):
            self.last_layer = name

    def leave(self, output: Any) -> None:
        if self.probing:
            return
        name = self.modules.pop()
        if self.inside and self.inside.owner == name:
            self._end(self.inside, output)
            self.inside = None

    def _recognises(self, name: str, module: nn.Module, x: Tensor) -> bool:
        if name not in self.recognised:
            with self._probing():
                self.recognised[name] = x.is_floating_point() and is_activation(module, x)
        return self.recognised[name]

    @contextmanager
    def _probing(self) -> Iterator[None]:
        self.probing = True
        try:
            yield
        finally:
            self.probing = False

    def _begin(self, owner: str, is_plain: bool, kind: str, original: Any, x: Tensor) -> Call:
        last = self._has_channels_last(x)
        channels = x.shape[-1 if last else 1] if x.ndim else 1
        place = (owner, kind, channels, self.last_layer, *_callers())
        return Call(owner, is_plain, kind, original, place, self.last_layer, channels, last, self.lineages.of(x), x)

    def _has_channels_last(self, x: Tensor) -> bool:
        """They are where the last layer's width now stands, and in doubt, where that layer had them."""
        if x.ndim <= 2:
            return x.ndim < 2
        fits_second, fits_last = x.shape[1] == self.last_width, x.shape[-1] == self.last_width
        return self.channels_were_last if fits_second == fits_last else fits_last

    def _end(self, call: Call, y: Tensor) -> Tensor:
        call.y, call.versions, call.node = y, (call.x._version, y._version), node_of(y)
        self.lineages.note_activation(call, call.before, y)
        self.calls.append(call)
        return y


def _call_with(function: Callable[..., Tensor], args: tuple[Any, ...], kwargs: dict[str, Any], x: Tensor) -> Tensor:
    return function(x, *args, **kwargs)


def _callers() -> Iterator[tuple[str, int]]:
    """Each instruction on the way from `watch` to here."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not watch.__code__:
        yield frame.f_code.co_qualname, frame.f_lasti
        frame = frame.f_back


def watch(network: nn.Module, inputs: tuple[Any, ...]) -> Pass:
    watcher = _Watcher()
    with ExitStack() as hooks:
        for name, module in network.named_modules():
            # Functions, so that copying a module to probe it does not copy the watcher.
            def enter(*call: Any, name: str = name) -> None:
                watcher.enter(name, *call)

            hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(lambda *call: watcher.leave(call[-1])))
        with watcher, torch.enable_grad():
            output = network(*deepcopy(inputs))
    return Pass(watcher.calls, watcher.lineages, tensors_in(output), watcher.last_layer)


def tensors_in(output: Any) -> list[Tensor]:
    """Of a tuple, a mapping or an object with attributes."""
    leaves = tree_leaves(output)
    leaves += [
        value for leaf in leaves if not isinstance(leaf, Tensor) for value in getattr(leaf, "__dict__", {}).values()
    ]
    return [leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf.is_floating_point()]


def node_of(y: Tensor) -> Any:
    """A view's own node is replaced whenever its values are changed in place, so its base's stands for it."""
    return (y if y._base is None else y._base).grad_fn


def nodes_behind(outputs: list[Tensor]) -> set[Any]:
    """All of autograd's graph that affects these tensors."""
    found: set[Any] = set()
    pending = [output.grad_fn for output in outputs]
    while pending:
        node = pending.pop()
        if node is not None and node not in found:
            found.add(node)
            pending += [earlier for earlier, _ in node.next_functions]
    return found
