"""The agent that is a new stranger in every episode, and any one of those strangers."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic

from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import Card
from lingerstone.envs.engine.streams import RANDOM_BITS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View, Views
from lingerstone.envs.players.bots import Bot, BuiltInAgent, PolicyAddress
from lingerstone.envs.players.identity import Identity
from lingerstone.envs.players.memory import Memory
from lingerstone.helpers.errors import InputError, one_of, whole_number
from lingerstone.helpers.validation import Settings, choice, read_number, validate

from . import generator
from .agent import SHARE_MIXED, checked_seats
from .kernels import style_card
from .layout import STYLE
from .styles import FAMILIES, Family

FAMILY_KEYS = [family.key for family in FAMILIES]
BETWEEN_FAMILIES = "/"  # a comma or a plus would end the spec

# For each setting of `changes`, the share of strangers that change their habit during a match.
SHARE_CHANGING = {"some": 0.2, "never": 0.0, "always": 1.0}
MOST_EPISODES_REMEMBERED = 2**18  # by `act` and `act_batch`, counting each seat


def stranger_name(label: int) -> str:
    """The spec of the stranger that has this label, such as `stranger:sloppy=12`."""
    return f"stranger:{FAMILY_KEYS[generator.family_index(label)]}={generator.number_of(label)}"


def family_identity(family: Family) -> str:
    """The identity of all this family's strangers together."""
    return f"strangers:families={family.key}"


class Stranger(BuiltInAgent):
    """One stranger, who is the same in every episode.

    Attributes:
        label: As `generator.py` describes it.
        records: STYLE `[2]`: its habit, and the one that it changes to, if it does.
    """

    def __init__(self, label: int, seed: int) -> None:
        super().__init__(seed)
        self.label = label
        self.name = stranger_name(label)
        self.records = np.zeros(2, STYLE)
        generator.write_stranger(label, self.records)

    def compiled_policy(self, rules: Rules) -> PolicyAddress:
        return style_card.addresses(self.records)


def label_in(settings: Mapping[str, Any]) -> int:
    """The label that the settings of a spec such as `stranger:sloppy=12` stand for."""
    if len(settings) != 1:
        raise InputError(
            "a stranger takes one family and its number, as in stranger:sloppy=12; "
            "the agent that is a new one in every episode is called strangers"
        )
    [(key, number)] = settings.items()
    family = FAMILY_KEYS.index(one_of("family", key, FAMILY_KEYS))
    number = whole_number("a stranger's number", read_number(number), 0, generator.MAX_NUMBER)
    return generator.label_of(family, number)


def _read_families(text: Any) -> str:
    """`Sloppy/last move` becomes `last_move/sloppy`, in the order of FAMILIES."""
    given = {one_of("family", name, FAMILY_KEYS) for name in str(text).split(BETWEEN_FAMILIES)}
    return BETWEEN_FAMILIES.join(key for key in FAMILY_KEYS if key in given)


class _StrangersSettings(Settings):
    split: Annotated[str, choice("training", "test")] = "training"
    tables: Annotated[str, choice(*SHARE_MIXED)] = "both"
    families: Annotated[str, pydantic.PlainValidator(_read_families)] = ""
    without: Annotated[str, pydantic.PlainValidator(_read_families)] = ""
    changes: Annotated[str, choice(*SHARE_CHANGING)] = "some"

    def chosen_families(self) -> tuple[Family, ...]:
        wanted = self.families.split(BETWEEN_FAMILIES)
        unwanted = self.without.split(BETWEEN_FAMILIES)
        chosen = []
        for family in FAMILIES:
            if family.split != self.split:
                if family.key in wanted + unwanted:
                    raise InputError(
                        f"the agent strangers: the family {family.key} is in the {family.split} "
                        f"split, and these strangers are of the {self.split} split"
                    )
            elif family.key not in unwanted and (family.key in wanted or not self.families):
                chosen.append(family)
        if not chosen:
            raise InputError("the agent strangers: no family is left to draw from")
        return tuple(chosen)


class Strangers(BuiltInAgent):
    """Plays each episode as a newly generated style, drawn by the episode's seed.

    A view does not hold that seed, so `act` and `act_batch` draw from the agent's own instead.

    Attributes:
        families: Those that it draws from, each as often as the others.
        styles: The spec of each of those.
    """

    def __init__(self, settings: Mapping[str, Any], seed: int) -> None:
        super().__init__(seed)
        checked = validate(_StrangersSettings, settings, "the agent strangers")
        changed = checked.model_dump(exclude_defaults=True)
        arguments = ",".join(f"{key}={value}" for key, value in changed.items())
        self.name = f"strangers:{arguments}" if arguments else "strangers"
        self.families = checked.chosen_families()
        self.styles = tuple(map(family_identity, self.families))
        self._crowd = np.zeros(1, generator.CROWD)
        self._crowd["families"] = sum(1 << FAMILIES.index(family) for family in self.families)
        self._crowd["share_mixed"] = int(SHARE_MIXED[checked.tables] * 2**RANDOM_BITS)
        self._crowd["share_changing"] = int(SHARE_CHANGING[checked.changes] * 2**RANDOM_BITS)
        self._episodes = _EpisodesInViews(self._random.spawn(1)[0])

    def compiled_policy(self, rules: Rules) -> PolicyAddress:
        return generator.stranger_card.addresses(self._crowd)

    def identity(self, rules: Rules) -> Identity:
        return Identity(self.styles, self.name)

    def styles_drawn(self, seeds: np.ndarray, seats: np.ndarray) -> np.ndarray:
        ascending = [FAMILIES.index(family) for family in self.families]
        drawn: np.ndarray = generator.family_index(self.labels_drawn(seeds, seats))
        return np.searchsorted(ascending, drawn)

    def labels_drawn(self, seeds: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """int64 `[n]`: the label of the stranger in each of these episodes and seats."""
        return generator.drawn_labels(self._crowd, *checked_seats(seeds, seats))

    def occupant_in(self, seed: int, seat: int) -> Bot:
        return Stranger(self.labels_drawn(np.array([seed], np.uint64), np.array([seat])).item(), 0)

    def occupant_names(self, seeds: np.ndarray, seats: np.ndarray) -> list[str]:
        return [stranger_name(label) for label in self.labels_drawn(seeds, seats).tolist()]

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        cards, memory = self._choose_in_views(Views.of(view), memory)
        return cards.item(), memory

    def _store_for(self, views: Views) -> GameStore:
        store = super()._store_for(views)
        store.states["seed"] = [self._episodes.seed_for(view) for view in views]
        return store


class _Sighting(NamedTuple):
    seed: int
    log_length: int  # when the seat was last asked


class _EpisodesInViews:
    """Gives each seat of each episode a seed that lasts through it, from views alone.

    A seat's episode is recognised by how it began: the seat, its hand and the dealer. The seed is
    only looked up by that. It is drawn from our own generator, and so tells nothing of the hand.
    """

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._sightings: OrderedDict[tuple[int, int], _Sighting] = OrderedDict()

    def seed_for(self, view: View) -> int:
        log = view.log()
        beginning = (view.seat, int(log[0]))
        last = self._sightings.pop(beginning, None)
        is_first_trick = view.deal == 0 and view.plays < view.rules.players
        if last is None or (is_first_trick and len(log) < last.log_length):
            seed = int(self._random.bit_generator.random_raw())  # new, or the same hand dealt anew
        else:
            seed = last.seed
        self._sightings[beginning] = _Sighting(seed, len(log))
        if len(self._sightings) > MOST_EPISODES_REMEMBERED:
            self._sightings.popitem(last=False)  # the one that was asked about longest ago
        return seed
