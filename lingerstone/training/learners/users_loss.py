"""The config's `loss`: a user's terms, which self-play adds to PPO's. See docs/training.md."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from lingerstone.agents.neural.torch_modes import seeded
from lingerstone.envs.engine.bits import CARDS, RANKS, SUITS
from lingerstone.helpers.errors import InputError, UsersCodeError, brief
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.users_code import users_code
from lingerstone.training.settings import Config

from .loss import ILLEGAL_LOGIT
from .minibatch import Minibatch
from .models import Model, NetworkOutputs
from .strays import Strays

CALL = "(outputs, batch, network)"


class _Outputs(dict[str, Any]):
    """A dict that explains a missing key."""

    def __init__(self, named: Any = (), method: str = "forward") -> None:
        super().__init__(named)
        self._method = method

    def __missing__(self, name: str) -> Any:
        raise KeyError(
            f"the outputs have no {name}, only {', '.join(map(str, self))}; "
            f"they come from the network's {self._method}"
        )


class LossBatch(Mapping[str, Any]):
    """A minibatch as a user's loss gets it. `batch.hands` is the same as `batch["hands"]`.

    Its actions and its mask are in card ids, whichever network played. Its tensors are on the
    network's device.

    Attributes:
        observation: int8 `[n, size]`: what the seat saw. `history`, `new_plays` and `forecasts`
            are there too, if the network takes them.
        features: float32, as in `Views.features`, if the network is ours or takes them.
        action_mask: bool `[n, 52]`: the legal cards.
        actions: int64 `[n]`: the card that was played.
        log_probs: float32 `[n]`: its log probability at the time.
        advantages: float32 `[n]`, normalised over all of the iteration's decisions.
        returns: float32 `[n]`: the critic's targets.
        hands: A label, int8 `[n, players, 52]`: every hand, going left from the seat's own.
        rivals: A label, int64 `[n, players - 1]`: who sat in each other seat, going left, as an
            index into `rival_names`.
        options: A label, bool `[n, history, 52]`: the cards that were legal at each play of
            `history`, and none where that is padded.
        rival_names: `self`, `snapshot`, and then the config's `opponents` in order. `population`
            stands there for each of its styles, and `strangers` for each of its families.
        next_row: Only with memory, int64 `[n]`: the row of the seat's next decision in the same
            sequence, or -1. The new plays of that row's `history` are what the rivals played next.
    """

    def __init__(self, model: Model, minibatch: Minibatch, rival_names: tuple[str, ...]) -> None:
        self._model = model
        self._minibatch = minibatch
        for_loss = dict(minibatch.for_loss)
        self._cards = for_loss.pop("cards").long()  # [n, slots]
        self._fields: dict[str, Any] = {
            **minibatch.inputs,
            **for_loss,
            "action_mask": self._by_card(minibatch.action_mask, otherwise=False),
            "actions": self._cards.gather(1, minibatch.actions.unsqueeze(1)).squeeze(1),
            "log_probs": minibatch.log_probs,
            "advantages": minibatch.advantages,
            "returns": minibatch.returns,
            "rival_names": rival_names,
        }
        if minibatch.packing:
            self._fields["next_row"] = model.tensor(minibatch.packing.next_rows())

    def outputs_of(self, network: nn.Module) -> dict[str, Any]:
        """What a copy of the network makes of this minibatch, in the same form as `outputs`."""
        return self.named(self._minibatch.run(self._model, network, everything=True))

    def named(self, outputs: NetworkOutputs) -> dict[str, Any]:
        """Internal: a network's outputs as a dict, with a logit for each card."""
        named = {**outputs.others, "logits": outputs.logits, "values": outputs.values}
        if not self._model.slots_are_cards:
            named["logits"] = self._by_card(outputs.logits, otherwise=ILLEGAL_LOGIT)
        if outputs.memory is not None:
            named["memory"] = outputs.memory
        return _Outputs(named, "forward_sequence" if self._model.has_sequence else "forward")

    def _by_card(self, by_slot: Tensor, otherwise: float) -> Tensor:
        """`[n, slots]` as `[n, 52]`, with `otherwise` for each card that was not legal."""
        spare_column = CARDS  # takes whatever the slots without a legal card hold
        columns = torch.where(self._minibatch.action_mask, self._cards, spare_column)
        by_card = by_slot.new_full((len(by_slot), CARDS + 1), otherwise)
        return by_card.scatter(1, columns, by_slot)[:, :CARDS].contiguous()

    def __getitem__(self, name: str) -> Any:
        if name not in self._fields:
            raise KeyError(self._lacks(name))
        if name == "options" and self._fields[name].dtype != torch.bool:
            self._fields[name] = _as_masks(self._fields[name])  # it is large, and seldom read
        if name == "features" and not self._model.slots_are_cards:
            # Our own network is given all but their last columns, which are the hand.
            ranks = self._fields["hands"][:, 0].unflatten(1, (SUITS, RANKS))
            return torch.cat([self._fields[name], ranks], dim=2)
        return self._fields[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as in a copy that has no fields yet
            raise AttributeError(name)
        if name not in self._fields:
            raise AttributeError(self._lacks(name))
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def _lacks(self, name: str) -> str:
        return f"the batch has no {name}, only {', '.join(self._fields)}"


def _as_masks(card_sets: Tensor) -> Tensor:
    """bool `[..., 52]` from int64 CardSets, on their own device."""
    octets = card_sets.unsqueeze(-1).contiguous().view(torch.uint8)
    bits = 1 << torch.arange(8, dtype=torch.uint8, device=card_sets.device)
    return (octets.unsqueeze(-1) & bits).flatten(-2)[..., :CARDS].bool()


class UsersLoss:
    """A user's function; or an instance of the user's module, if the config names a class.

    Attributes:
        name: As the config has it.
        module: That instance, on the model's device, or None for a function.
        has_had_gradient: Whether any term so far could be learned from.
    """

    def __init__(self, config: Config, model: Model, rival_names: tuple[str, ...]) -> None:
        assert config.loss_code is not None
        self.name = config.loss
        self.module: nn.Module | None = None
        self.has_had_gradient = False
        self._model = model
        self._rival_names = rival_names
        self._strays = defaultdict[str, Strays](lambda: Strays(model.networks))  # by term

        found = config.loss_code.load("loss")
        made_by = found.func if isinstance(found, functools.partial) else found
        self._function: Callable[..., Any]
        if isinstance(made_by, type) and issubclass(made_by, nn.Module):
            self.module = self._function = self._build(found, config)
        elif inspect.isroutine(made_by):
            self._function = functools.partial(found, **config.arguments_for(found))
        else:
            raise InputError(
                f"the loss {self.name} must be a function of {CALL}, or a subclass of "
                f"torch.nn.Module whose forward is one, not {brief(made_by)}"
            )

    def _build(self, loss_class: Callable[..., nn.Module], config: Config) -> nn.Module:
        """The class gets whichever of the network, the rules and the rivals' names it names."""
        model = self._model
        offered = {"network": model.network, "rules": model.rules, "rival_names": self._rival_names}
        with (
            users_code(f"cannot make the loss {self.name}"),
            seeded(derive_seed(config.seed, "loss"), model.device),
        ):
            parameters = inspect.signature(loss_class).parameters
            wanted = {name: value for name, value in offered.items() if name in parameters}
            module = loss_class(**wanted, **config.arguments_for(loss_class)).to(model.device)
        if any(map(nn.parameter.is_lazy, module.state_dict(keep_vars=True).values())):
            raise InputError(f"the loss {self.name} has a lazy layer; give it its sizes")
        return module

    def __call__(self, outputs: NetworkOutputs, minibatch: Minibatch) -> dict[str, Tensor]:
        """The loss's terms by name, each a scalar on the model's device."""
        batch = LossBatch(self._model, minibatch, self._rival_names)
        with users_code(f"the loss {self.name} failed"):
            terms = self._function(batch.named(outputs), batch, self._model.network)
        if not isinstance(terms, Mapping) or not all(isinstance(name, str) for name in terms):
            raise UsersCodeError(
                f"the loss {self.name} must return a dict of named scalars, such as "
                f'{{"mine": term}}, not {brief(terms)}'
            )
        return {name: self._checked(name, term) for name, term in terms.items()}

    def expect_finite_gradient(self, norm: Tensor) -> None:
        message = (
            f"the gradient is NaN or infinite, though the loss {self.name} is finite; look in "
            "it, and in the network, for a division, log or square root at 0"
        )
        self._model.checks.note(norm, lambda _value: UsersCodeError(message))

    def _checked(self, name: str, term: Any) -> Tensor:
        fault = f"the term {name!r} of the loss {self.name}"
        if isinstance(term, Real):
            term = torch.tensor(float(term))
        if not torch.is_tensor(term) or term.is_complex():
            raise UsersCodeError(f"{fault} must be a real scalar, not {brief(term)}")
        if term.numel() != 1:
            raise UsersCodeError(
                f"{fault} must be a scalar, but has shape {list(term.shape)}; take its mean"
            )
        if term.requires_grad:
            self.has_had_gradient = True
            if (stray := self._strays[name].find([term])) is not None:
                raise UsersCodeError(
                    f"{fault} uses a weight of shape {list(stray.shape)} that is a parameter of "
                    "neither the network nor the loss, and so would never learn. Make the loss a "
                    "subclass of torch.nn.Module, and make that layer in its __init__. If it is "
                    "meant to stay as it is, freeze it with requires_grad_(False)"
                )
        term = self._model.tensor(term.reshape(()).float())
        advice = "look for a mean over no rows, a log of 0, or a mask of -inf multiplied by 0"
        self._model.checks.note(term, lambda value: UsersCodeError(f"{fault} is {value}; {advice}"))
        return term
