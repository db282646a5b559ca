"""How a user's `torch.nn.Module` is called, and how its outputs are read.

`TorchAgent` and the learners both go through this, so a network plays as it was trained.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.objects import Views
from lingerstone.envs.players.agents import AgentError
from lingerstone.envs.players.memory import Memory, is_tensor, map_parts, require_rows
from lingerstone.envs.players.users_bots import initial_memory_of
from lingerstone.helpers.errors import InputError

# A network gets these if it names them. Agent files from before version 0.4 knew fewer names.
BY_NAME = ("observation", "features", "forecasts", "action_mask", "new_plays", "memory")
BY_NAME_BEFORE_0_4 = ("action_mask", "new_plays", "memory")


class Judgement(NamedTuple):
    """What a network makes of `n` views, as it gave them."""

    logits: Any  # [n, 52]
    values: Any  # [n], or None
    memory: Memory


class Caller(Protocol):
    """Knows how to call one network, or any copy of it."""

    @property
    def name(self) -> str: ...

    @property
    def has_memory(self) -> bool: ...

    def first_memory(self, module: Any, seeds: np.ndarray) -> Memory: ...

    def judge(self, module: Any, views: Views, memory: Memory) -> Judgement: ...


class _Parameter(NamedTuple):
    name: str
    required: bool
    could_be_history: bool  # it is `*args`, or has no default but None


class Signature(NamedTuple):
    """Which inputs one method takes, and how.

    Attributes:
        positional: Those that go first, in order, whatever the method calls them.
        keywords: For each of the others, the name of its parameter.
    """

    positional: tuple[str, ...]
    keywords: Mapping[str, str]

    def takes(self, name: str) -> bool:
        return name in self.positional or name in self.keywords

    def call(self, method: Callable[..., Any], inputs: Mapping[str, Any]) -> Any:
        keywords = {parameter: inputs[name] for name, parameter in self.keywords.items()}
        return method(*(inputs[name] for name in self.positional), **keywords)


@dataclass(frozen=True)
class Forward:
    """What one network's `forward` takes, and its `forward_sequence` if it has one.

    Attributes:
        name: The network's, for errors.
        history: How many of the last plays it gets, or None if it takes no history.
        of_step: The signature of `forward`.
        of_sequence: That of `forward_sequence`, or None.
    """

    name: str
    history: int | None
    of_step: Signature
    of_sequence: Signature | None = None

    @classmethod
    def of(
        cls,
        module: Any,
        name: str,
        history: int,
        offer_history: bool,
        by_name: tuple[str, ...] = BY_NAME,
    ) -> "Forward":
        """Read the signature of a module's `forward`.

        Args:
            module: The network, which may be inside a wrapper such as `torch.compile`'s.
            name: For errors.
            history: How many of the last plays it should get.
            offer_history: Pass the history even to an optional parameter of another name.
            by_name: The inputs that it may ask for by name.
        """
        inner = unwrapped(module)
        remembers = callable(getattr(inner, "initial_memory", None))
        of_step = _signature_of_step(inner.forward, name, remembers, offer_history, by_name)
        if history and not of_step.takes("history"):
            raise InputError(
                f"{name}.forward takes no history; give it a second parameter, or rename the one "
                "that stands for it to `history`"
            )
        return cls(name, history if of_step.takes("history") else None, of_step)

    def with_sequence(self, module: Any) -> "Forward":
        """The same for a learner, which also calls any `forward_sequence` that it has."""
        method = getattr(unwrapped(module), "forward_sequence", None)
        if not callable(method):
            return self
        return replace(self, of_sequence=_signature_of_sequence(method, self.name, self.of_step))

    @property
    def has_memory(self) -> bool:
        return self.of_step.takes("memory")

    @property
    def has_sequence(self) -> bool:
        return self.of_sequence is not None

    def arrays(self, views: Views) -> dict[str, np.ndarray]:
        """The observations, and any other inputs that the network takes from these views."""
        arrays = {"observation": views.observation}
        if self.history is not None:
            arrays["history"] = views.history(self.history)
        for name in ("features", "forecasts", "action_mask", "new_plays"):
            if self._takes(name):
                arrays[name] = getattr(views, name)
        return arrays

    def first_memory(self, module: Any, seeds: np.ndarray) -> Memory:
        """The module's `initial_memory` for these games, on the module's device."""
        device = any_parameter(module).device
        memory = initial_memory_of(unwrapped(module), self.name, seeds)
        to_gpu = device.type != "cpu"  # only a copy in that direction need not be waited for

        def move(part: Any) -> Any:
            return part.to(device, non_blocking=to_gpu) if is_tensor(part) else part

        return map_parts(move, memory)

    def judge(self, module: Any, views: Views, memory: Memory) -> Judgement:
        """Run `forward` on these views."""
        import torch

        device = any_parameter(module).device
        inputs = {
            name: torch.from_numpy(one).to(device) for name, one in self.arrays(views).items()
        }
        outputs = self.named_outputs(self(module, inputs, memory), len(views))
        next_memory = outputs["memory"] if self.has_memory else None
        return Judgement(outputs["logits"], outputs.get("values"), next_memory)

    def __call__(self, module: Any, inputs: Mapping[str, Any], memory: Memory = None) -> Any:
        """Whatever the module returns for `inputs`, which are `arrays` as tensors."""
        return self.of_step.call(module, {**self.cast(module, inputs), "memory": memory})

    def sequence(self, module: Any, inputs: Mapping[str, Any], valid: Any) -> dict[str, Any]:
        """The outputs of `forward_sequence` by name, for `inputs` that are each `[n, T, ...]`."""
        assert self.of_sequence
        available = {**self.cast(module, inputs), "valid": valid}
        returned = self.of_sequence.call(unwrapped(module).forward_sequence, available)
        outputs = _by_name(returned, ends_with_memory=False)
        shapes = [list(getattr(outputs.get(name), "shape", ())) for name in ("logits", "values")]
        if shapes != [[*valid.shape, CARDS], list(valid.shape)]:
            raise InputError(
                f"{self.name}.forward_sequence must return logits [n, T, {CARDS}] and values "
                f"[n, T], but for [n, T] = {list(valid.shape)} their shapes were {shapes[0]} and "
                f"{shapes[1]}"
            )
        return outputs

    def cast(self, module: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs, with those that are floats in the network's own type of number.

        With no history the observation is one of them, so that a plain stack of layers can take it.
        """
        floats = [name for name in ("features", "forecasts") if name in inputs]
        if self.history is None and self._takes("observation"):
            floats.append("observation")
        return {**inputs, **{name: inputs[name].to(any_parameter(module).dtype) for name in floats}}

    def _takes(self, name: str) -> bool:
        return any(one.takes(name) for one in (self.of_step, self.of_sequence) if one)

    def named_outputs(self, returned: Any, rows: int) -> dict[str, Any]:
        """What the module returned, as a dict with `logits`, and perhaps `values` and `memory`."""
        outputs = _by_name(returned, ends_with_memory=self.has_memory)
        for needed in ("logits", "memory") if self.has_memory else ("logits",):
            if needed not in outputs:
                raise InputError(f"{self.name}.forward must return a dict that has {needed!r}")
        if self.has_memory:
            try:
                require_rows(outputs["memory"], rows)
            except InputError as error:
                raise InputError(f"{self.name}.forward gave a bad memory: {error}") from None
        return outputs


def checked_logits(name: str, logits: Any, legal: np.ndarray) -> np.ndarray:
    """A network's logits as float32 `[n, 52]`, if a card can be drawn from those that are legal.

    The other cards' logits may be anything, and -inf rules a legal card out.
    """
    shape = list(getattr(logits, "shape", ()))
    if shape != list(legal.shape):
        raise AgentError(f"{name} must give logits of shape {list(legal.shape)}, not {shape}")
    array = np.ascontiguousarray(logits.detach().float().cpu().numpy())
    if not np.isfinite(array).all():
        best = np.where(legal, array, -np.inf).max(axis=1)
        if not np.isfinite(best[legal.any(axis=1)]).all():
            raise AgentError(f"{name} gave logits that are NaN or infinite for legal cards")
    return array


def checked_values(values: Any, rows: int) -> np.ndarray | None:
    """A network's values as float32 `[n]`, or None if it did not give one for each row."""
    if not is_tensor(values) or values.numel() != rows:
        return None
    return np.ascontiguousarray(values.detach().float().cpu().numpy().ravel())


def _by_name(returned: Any, ends_with_memory: bool) -> dict[str, Any]:
    if isinstance(returned, Mapping):
        return dict(returned)
    parts = list(returned) if isinstance(returned, tuple | list) else [returned]
    outputs = {"memory": parts.pop()} if ends_with_memory and len(parts) > 1 else {}
    return outputs | dict(zip(("logits", "values"), parts, strict=False))


def _signature_of_step(
    method: Any, name: str, remembers: bool, offer_history: bool, by_name: tuple[str, ...]
) -> Signature:
    """The first parameter gets the observation, unless it is called `features` or `forecasts`."""
    parameters = _parameters_of(method)
    named = parameters[0].name if parameters else ""
    first = named if named in ("features", "forecasts") and named in by_name else "observation"
    later = parameters[1:]
    keywords = {one.name: one.name for one in later if one.name in by_name}
    others = [one for one in later if one.name not in by_name]
    if not remembers:
        if any(one.name == "memory" and one.required for one in later):
            raise InputError(f"{name}.forward takes a memory, so it needs initial_memory(n)")
        keywords.pop("memory", None)
    elif "memory" not in keywords:
        unclaimed = [one for one in others if one.required and one.name != "history"]
        if not unclaimed:
            raise InputError(f"{name} has initial_memory, so its forward must take a memory")
        keywords["memory"] = unclaimed[-1].name
        others.remove(unclaimed[-1])

    second = later[0] if later and later[0] in others else None
    for one in others:
        if one.required and one.name != "history" and (one is not second or one.name == "hands"):
            raise InputError(
                f"{name}.forward cannot be given {one.name}; it may name history, "
                f"{', '.join(by_name)}. Labels, such as hands, are for the loss alone"
            )
    if any(one.name == "history" for one in others if one is not second):
        return Signature((first,), keywords | {"history": "history"})
    takes_history = second is not None and (
        second.required or second.name == "history" or (second.could_be_history and offer_history)
    )
    return Signature((first, "history") if takes_history else (first,), keywords)


def _signature_of_sequence(method: Any, name: str, of_step: Signature) -> Signature:
    """It gets the inputs that it names."""
    offered = [one for one in (*BY_NAME, "valid") if one != "memory"]
    if of_step.takes("history"):
        offered.append("history")
    parameters = _parameters_of(method)
    for one in parameters:
        if one.required and one.name not in offered:
            raise InputError(
                f"{name}.forward_sequence cannot be given {one.name}; it may name "
                f"{', '.join(offered)}. If the method is for your own use, rename it"
            )
    return Signature((), {one.name: one.name for one in parameters if one.name in offered})


def unwrapped(module: Any) -> Any:
    """The network inside any wrappers that only pass their arguments on, such as AveragedModel."""
    while _passes_everything_on(module.forward):
        children = dict(module.named_children())
        inner = children.get("module", children.get("_orig_mod"))
        if inner is None and len(children) != 1:
            break
        module = next(iter(children.values())) if inner is None else inner
    return getattr(module, "_orig_mod", module)  # torch.compile copies the signature


def any_parameter(module: Any) -> Any:
    """A tensor that tells the network's device and its type of number."""
    import torch

    floats = (one for one in module.parameters() if one.is_floating_point())
    return next(floats, torch.zeros(0))


def _passes_everything_on(forward: Any) -> bool:
    return [one.name for one in _parameters_of(forward)] == ["*"]


def _parameters_of(forward: Any) -> list[_Parameter]:
    schema = getattr(forward, "schema", None)
    if schema:  # TorchScript has no Python signature
        return [
            _Parameter(one.name, not one.has_default_value(), one.default_value is None)
            for one in schema.arguments[1:]
        ]
    found = []
    for one in inspect.signature(forward).parameters.values():
        if one.kind == one.VAR_POSITIONAL:
            found.append(_Parameter("*", required=False, could_be_history=True))
        elif one.kind != one.VAR_KEYWORD:
            required = one.default is one.empty
            positional = one.kind != one.KEYWORD_ONLY
            found.append(_Parameter(one.name, required, positional and one.default is None))
    return found
