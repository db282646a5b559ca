"""Finding weights that get a gradient, but that no optimiser holds."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge


class Strays:
    """Watches two calls of some user's code for tensors that were meant to learn, and never will.

    One call is not enough. The code may make a tensor only to take a gradient with respect to it,
    or may step an optimiser of its own.
    """

    def __init__(self, owner: nn.Module) -> None:
        """All the parameters of `owner` are in the optimiser."""
        self._owner = owner
        self._calls = 0
        self._before: dict[int, tuple[Tensor, Tensor]] = {}  # by `id`: each, and its value then

    def find(self, outputs: Iterable[Tensor]) -> Tensor | None:
        """Give it the outputs of every call. At the second, it returns a stray if there is one."""
        self._calls += 1
        if self._calls > 2:
            return None
        owned = set(map(id, self._owner.parameters()))
        others = [leaf for leaf in _leaves_behind(outputs) if id(leaf) not in owned]
        if self._calls == 1:
            self._before = {id(leaf): (leaf, leaf.detach().clone()) for leaf in others}
            return None
        return next(filter(self._is_stray, others), None)

    def _is_stray(self, leaf: Tensor) -> bool:
        if id(leaf) not in self._before:
            return isinstance(leaf, nn.Parameter)  # of a layer that is made afresh in each call
        return torch.equal(*self._before[id(leaf)])


def _leaves_behind(outputs: Iterable[Tensor]) -> Iterator[Tensor]:
    """The tensors to which `backward` would give a gradient."""
    waiting: list[Any] = [get_gradient_edge(one).node for one in outputs if one.requires_grad]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        if torch.is_tensor(leaf := getattr(node, "variable", None)):
            yield leaf
        waiting += [earlier for earlier, _ in node.next_functions]
