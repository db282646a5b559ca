"""The styles that `make_style` makes from a user's parameters."""

import hashlib
import json
from typing import Any

import numpy as np

from lingerstone.envs.engine.state import MAX_DEALS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import BuiltInAgent, PolicyAddress
from lingerstone.envs.players.identity import Identity
from lingerstone.helpers.errors import InputError, brief, one_of, whole_number
from lingerstone.helpers.validation import validate

from .kernels import style_card
from .layout import STYLE, Kind, Mood
from .parameters import KINDS

# How a made style's identity begins. One that uses what only test styles use may be a copy of one.
PLAIN_STYLE = "plain style "
TEST_LIKE_STYLE = "test-like style "


class MadeStyle(BuiltInAgent):
    """What `make_style` returns.

    Attributes:
        description: Its checked parameters, with each that has its default left out.
        records: STYLE `[habits]`: its first habit, and any that it changes to.
    """

    def __init__(
        self, name: str, description: dict[str, Any], records: np.ndarray, seed: int
    ) -> None:
        super().__init__(seed)
        self.name = name
        self.description = description
        self.records = records
        digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()
        self._identity = (PLAIN_STYLE if _is_plain(records) else TEST_LIKE_STYLE) + digest[:16]

    def __repr__(self) -> str:
        return f"<style {self.name}: {self.description}>"

    def compiled_policy(self, rules: Rules) -> PolicyAddress:
        return style_card.addresses(self.records)

    def identity(self, rules: Rules) -> Identity:
        return Identity((self._identity,))


def _is_plain(records: np.ndarray) -> bool:
    """Whether all these habits are of the kinds that the training families have."""
    is_steady = (records["kind"] == Kind.HABITUAL) & (records["mood"] == Mood.NEVER)
    return bool(np.all(is_steady | (records["kind"] == Kind.WEIGHTED)))


def style_from(
    name: str, kind: Any, parameters: dict[str, Any], then: Any, from_deal: Any, seed: int
) -> MadeStyle:
    """Check `make_style`'s other arguments than the name, and make the style."""
    kind = one_of("kind of style", kind, KINDS)
    checked = validate(KINDS[kind], parameters, f"the {kind} style {name}")
    description = {"kind": kind, **checked.model_dump(exclude_defaults=True)}
    records = np.zeros(1, STYLE)
    records["style_count"] = 1
    checked.write(records[0])

    if then is not None or from_deal is not None:
        from_deal = _checked_change(then, from_deal)
        assert then is not None
        description |= {"then": then.description, "from_deal": from_deal}
        records["changes_at"] = from_deal - 1
        records = np.concatenate([records, then.records], dtype=STYLE)
    return MadeStyle(name, description, records, seed)


def _checked_change(then: Any, from_deal: Any) -> int:
    """Check both arguments, and return `from_deal`."""
    if not isinstance(then, MadeStyle):
        raise InputError(f"then must be another style from make_style, not {brief(then)}")
    from_deal = whole_number("from_deal", from_deal, 2, MAX_DEALS)
    next_change = then.description.get("from_deal")
    if next_change is not None and next_change <= from_deal:
        raise InputError(
            f"from_deal must be less than {next_change}, at which {then.name} changes in its turn"
        )
    return from_deal
