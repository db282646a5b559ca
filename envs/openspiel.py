"""Importing this registers both games with OpenSpiel, as single deals with explicit chance.

Chance chooses the dealer, if the rules draw for one. Then it deals the cards in groups: first the
card that names trumps, if there is one, and then each seat's hand. Later it chooses each card that
is drawn from the stock.

A group is dealt in ascending order, with the probabilities that make every hand equally likely.
That keeps the many orders of one hand out of the game tree, which solvers have to walk.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lingerstone.helpers.errors import InputError, require_extra

from .core.cards import NAMES, card_id, names
from .core.events import Event
from .core.game import Stacking
from .core.layout import observation_size
from .core.view import refusal
from .engine import news
from .engine.bits import CARDS, SUITS, Card, Seat
from .games.rules import FACTS, Rules, make_rules
from .objects import Game, View
from .players.outcomes import payoff_bounds
from .rendering.scene import as_text, make_scene

require_extra("openspiel", "lingerstone.envs.openspiel", "pyspiel")
import pyspiel  # noqa: E402

# OpenSpiel fixes each parameter's type by its default. These defaults depend on the number of
# players, so they are declared as 0, which stands for the usual number.
_ZERO_FOR_DEFAULT = ("hand_size", "max_plays")


def _default_parameters(game: str) -> dict[str, Any]:
    return {
        name: 0 if name in _ZERO_FOR_DEFAULT else value
        for name, value in make_rules(game).options.items()
        if name != "deals"
    }


def _rules_for(game: str, parameters: dict[str, Any]) -> Rules:
    options = dict(parameters)
    for name in _ZERO_FOR_DEFAULT:
        if not options.get(name):
            options.pop(name, None)
    return make_rules(game, options)


def _game_type(game: str, utility: Any) -> Any:
    return pyspiel.GameType(
        short_name=f"lingerstone_{game}",
        long_name=make_rules(game).title,
        dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
        chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
        information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
        utility=utility,
        reward_model=pyspiel.GameType.RewardModel.TERMINAL,
        max_num_players=FACTS[game].most_players,
        min_num_players=2,
        provides_information_state_string=True,
        provides_information_state_tensor=True,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_default_parameters(game),
    )


def _payoff_sum(rules: Rules) -> float | None:
    """The sum of the seats' payoffs for a deal, if that is fixed."""
    if rules.scoring in ("pot", "pay_per_card"):
        return 0.0
    may_have_no_winner = rules.at_limit in ("truncate", "void")
    return 1.0 if rules.scoring == "win" and not may_have_no_winner else None


def _utility(payoff_sum: float | None) -> Any:
    if payoff_sum is None:
        return pyspiel.GameType.Utility.GENERAL_SUM
    if payoff_sum == 0:
        return pyspiel.GameType.Utility.ZERO_SUM
    return pyspiel.GameType.Utility.CONSTANT_SUM


def _most_draws(rules: Rules) -> int:
    """One card is drawn for each trick, and a deal has fewer tricks than twice the hand size."""
    return 2 * rules.hand_size - 1 if rules.facts.draws_from_stock else 0


def _most_plays(rules: Rules) -> int:
    return rules.max_plays or rules.players * rules.hand_size + _most_draws(rules)


class SpielGame(pyspiel.Game):
    """One of our games under chosen rules, as `pyspiel.load_game` gives it."""

    game: str  # each subclass names one

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        params = params or {}
        self.rules = _rules_for(self.game, params)
        lowest, highest = payoff_bounds(self.rules)
        payoff_sum = _payoff_sum(self.rules)
        info = pyspiel.GameInfo(
            num_distinct_actions=CARDS,
            max_chance_outcomes=CARDS,
            num_players=self.rules.players,
            min_utility=lowest,
            max_utility=highest,
            utility_sum=payoff_sum,
            max_game_length=_most_plays(self.rules),
        )
        super().__init__(_game_type(self.game, _utility(payoff_sum)), info, params)

    def __reduce__(self) -> Any:
        return type(self), (self.get_parameters(),)

    def new_initial_state(self) -> "SpielState":
        return SpielState(self)

    def max_chance_nodes_in_history(self) -> int:
        dealer_and_trump = 2
        hands = self.rules.players * self.rules.hand_size
        return dealer_and_trump + hands + _most_draws(self.rules)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "_Observer | None":
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if params:
            raise InputError(f"these observers take no parameters, not {params}")
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None  # OpenSpiel's sign that a game does not offer this kind
        return _Observer(self.rules, kind.perfect_recall)


@dataclasses.dataclass
class _Node:
    """A state's place in the game tree. OpenSpiel clones a state by copying each attribute.

    Our engine plays a card and makes the draw that follows it in one step, but OpenSpiel needs a
    chance node between the two. So such a card is held back, and `game` stays as it was, until
    chance has chosen the draw.
    """

    rules: Rules
    dealer: Seat | None  # None until chance has chosen
    dealt: tuple[Card, ...] = ()  # the groups so far, one after another
    game: Game | None = None  # None until all are dealt
    held_back: Card | None = None
    drawable: tuple[Card, ...] = ()  # what the draw after that card may be

    def __deepcopy__(self, _memo: object) -> "_Node":
        return dataclasses.replace(self)  # they may share the game: it is copied before each play

    def deal(self, dealer: Seat, card: Card) -> None:
        """Add a card to those dealt. With the last one, the game begins."""
        self.dealt += (card,)
        if len(self.dealt) == sum(_group_sizes(self.rules, dealer)):
            deck = _deck_that_deals(self.rules, dealer, self.dealt)
            self.game = Game(self.rules, seed=0, dealer=dealer, stacked=[Stacking(deck)])

    def play(self, before: Game, card: Card) -> None:
        """Play a seat's card, or hold it back if a draw follows it."""
        if card not in before.legal:
            raise InputError(refusal(before.view(), card))
        after = before.copy()
        happened = after.store.try_play(card)
        if happened & news.DREW:
            self.held_back = card
            self.drawable = tuple(sorted([news.drawn_of(happened), *after.stock]))
        else:
            self.game = after

    def play_and_draw(self, before: Game, held_back: Card, drawn: Card) -> None:
        """Play the card that was held back, with `drawn` at the top of the stock."""
        self.game = before.copy()
        self.game.store.try_play(held_back)
        self.game.store.redraw([drawn, *(card for card in self.drawable if card != drawn)])
        self.held_back = None


class SpielState(pyspiel.State):
    """A position in one deal. A player's action is a card's id."""

    def __init__(self, game: SpielGame) -> None:
        super().__init__(game)
        rules = game.rules
        self.node = _Node(rules, dealer=rules.players - 1 if rules.dealer == "last" else None)

    def view(self, player: int | None = None) -> View:
        """The Lingerstone view of a decision or terminal state, for our agents to act on."""
        if self.node.game is None or self.node.held_back is not None:
            raise InputError("a chance node has no view")
        return self.node.game.view(player)

    def current_player(self) -> int:
        game = self.node.game
        if game is None or self.node.held_back is not None:
            return pyspiel.PlayerId.CHANCE
        return pyspiel.PlayerId.TERMINAL if game.is_over else game.player

    def is_terminal(self) -> bool:
        return self.node.game is not None and self.node.game.is_over

    def returns(self) -> list[float]:
        return list(self.node.game.totals) if self.node.game else [0.0] * self.node.rules.players

    def _legal_actions(self, _player: int) -> list[int]:
        return list(self.node.game.legal) if self.node.game else []

    def _action_to_string(self, player: int, action: int) -> str:
        if player != pyspiel.PlayerId.CHANCE:
            return NAMES[action]
        return f"player_{action} deals" if self.node.dealer is None else f"deal {NAMES[action]}"

    def chance_outcomes(self) -> list[tuple[int, float]]:
        node = self.node
        if node.dealer is None:
            return list(enumerate(_dealer_chances(node.rules)))
        if node.game is None:
            return _next_card_chances(node.rules, node.dealer, node.dealt)
        return [(card, 1 / len(node.drawable)) for card in node.drawable]

    def _apply_action(self, action: int) -> None:
        node = self.node
        if self.is_chance_node() and action not in dict(self.chance_outcomes()):
            raise InputError(f"{action} is not a chance outcome here")
        if node.dealer is None:
            node.dealer = action
        elif node.game is None:
            node.deal(node.dealer, action)
        elif node.held_back is None:
            node.play(node.game, card_id(action))
        else:
            node.play_and_draw(node.game, node.held_back, drawn=action)

    def resample_from_infostate(self, player: int, sampler: Any) -> "SpielState":
        seed = int(sampler() * 2**53)  # all the bits of a float from 0 to 1
        state = self.get_game().new_initial_state()
        for action in _actions_that_reach(self.view(player).sample(seed)):
            state.apply_action(action)
        return state

    def __str__(self) -> str:
        node = self.node
        if node.game is None:
            return f"dealer {node.dealer}, dealt {names(node.dealt)}"
        text = as_text(make_scene(node.game))
        if node.held_back is not None:
            text += f"\nthen {NAMES[node.held_back]}"
        return text


def _dealer_chances(rules: Rules) -> list[float]:
    """Each seat's chance of being the dealer."""
    if rules.dealer != "first_jack":
        return [1 / rules.players] * rules.players  # a draw for high card favours no seat
    # The first jack is at a place in the pack when the other three all come after it.
    first_jack_at = [
        math.comb(CARDS - 1 - place, SUITS - 1) / math.comb(CARDS, SUITS) for place in range(CARDS)
    ]
    return [sum(first_jack_at[seat :: rules.players]) for seat in range(rules.players)]


def _group_sizes(rules: Rules, dealer: Seat) -> list[int]:
    """How many cards chance deals to name trumps, and then how many to each seat."""
    hands = [rules.hand_size] * rules.players
    if rules.trump == "dealer_card":
        hands[dealer] -= 1  # the card that names trumps completes this hand
    return [0 if rules.trump is None else 1, *hands]


def _next_card_chances(
    rules: Rules, dealer: Seat, dealt: tuple[Card, ...]
) -> list[tuple[Card, float]]:
    """Each card's chance of being the lowest of those that the current group still lacks."""
    group_start = 0
    for size in _group_sizes(rules, dealer):
        if len(dealt) < group_start + size:
            break
        group_start += size
    group = dealt[group_start:]
    lacking = size - len(group)
    highest_so_far = max(group, default=-1)
    candidates = [card for card in rules.deck if card > highest_so_far and card not in dealt]

    # A candidate comes next in as many hands as there are ways to fill up from the higher ones.
    ways = {
        card: math.comb(len(candidates) - 1 - place, lacking - 1)
        for place, card in enumerate(candidates)
    }
    all_ways = sum(ways.values())
    return [(card, count / all_ways) for card, count in ways.items() if count]


def _deck_that_deals(rules: Rules, dealer: Seat, dealt: tuple[Card, ...]) -> list[Card]:
    """A deck from which our engine deals the groups that chance has chosen."""
    cards = iter(dealt)
    turned_up, *hands = ([next(cards) for _ in range(size)] for size in _group_sizes(rules, dealer))
    if rules.trump == "dealer_card":
        hands[dealer].append(turned_up.pop())
    from_dealers_left = hands[dealer + 1 :] + hands[: dealer + 1]
    top = [hand[lap] for lap in range(rules.hand_size) for hand in from_dealers_left]
    stock = [card for card in rules.deck if card not in dealt]
    return top + turned_up + stock


def _actions_that_reach(game: Game) -> list[int]:
    """The actions of chance and the players that lead from the root of the tree to this game."""
    rules = game.rules
    deal = game.deals[0]
    actions = []
    if rules.dealer != "last":
        actions.append(deal.dealer)
    if game.shown is not None:
        actions.append(game.shown)
    for seat in range(rules.players):
        actions += [card for card in deal.hand(rules, seat) if card != game.shown]
    actions += [event.cards[0] for event in game.events() if event.kind in ("play", "draw")]
    return actions


class _Observer:
    """What a player sees of a state, as text and as a tensor.

    Players look at their cards once all are dealt, so until then this holds only the seat.

    Attributes:
        tensor: float32: all the parts, one after another.
        dict: The parts by name, as views into `tensor`. `seat` is one-hot, and `observation` is as
            our environments give it. Perfect recall adds four: `deal` `[52]`, the hand as dealt;
            `trump` `[52]`, the card shown; `draw` `[draws, 52]`, with a row for each draw, which is
            blank if another seat made it; and `play` `[plays, 52 + players]`, each card and seat.
    """

    def __init__(self, rules: Rules, perfect_recall: bool) -> None:
        self._perfect_recall = perfect_recall
        shapes: dict[str, tuple[int, ...]] = {
            "seat": (rules.players,),
            "observation": (observation_size(rules.players),),
        }
        if perfect_recall:
            shapes["deal"] = (CARDS,)
            shapes["trump"] = (CARDS,)
            shapes["draw"] = (_most_draws(rules) + 1, CARDS)
            shapes["play"] = (_most_plays(rules), CARDS + rules.players)
        sizes = [math.prod(shape) for shape in shapes.values()]
        self.tensor = np.zeros(sum(sizes), np.float32)
        parts = np.split(self.tensor, np.cumsum(sizes)[:-1])
        self.dict = {
            name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)
        }

    def set_from(self, state: SpielState, player: int) -> None:
        self.tensor[:] = 0
        self.dict["seat"][player] = 1
        if state.node.game is None:
            return
        view = state.node.game.view(player)
        self.dict["observation"][:] = view.observation
        if self._perfect_recall:
            self._set_history(view.history)

    def _set_history(self, history: Sequence[Event]) -> None:
        plays = 0
        draws = 0
        for kind, seat, cards in history:
            if kind in ("deal", "trump"):
                self.dict[kind][list(cards)] = 1
            elif kind == "draw":
                self.dict["draw"][draws, list(cards)] = 1
                draws += 1
            elif kind == "play" and seat is not None:
                self.dict["play"][plays, [cards[0], CARDS + seat]] = 1
                plays += 1

    def string_from(self, state: SpielState, player: int) -> str:
        node = state.node
        if node.game is None:
            return f"player_{player}: dealing {len(node.dealt)}"
        if self._perfect_recall:
            text = "; ".join(_event_text(event) for event in node.game.view(player).history)
        else:
            text = as_text(make_scene(node.game, player))
        if node.held_back is not None:
            text += f"; then {NAMES[node.held_back]}"
        return f"player_{player}: {text}"


def _event_text(event: Event) -> str:
    seat = "" if event.seat is None else event.seat
    return f"{event.kind} {seat} {names(event.cards)}".strip()


class LingerLongerGame(SpielGame):
    game = "linger_longer"


class RollingStoneGame(SpielGame):
    game = "rolling_stone"


for _game_class in (LingerLongerGame, RollingStoneGame):
    _default_type = _game_type(_game_class.game, pyspiel.GameType.Utility.ZERO_SUM)
    pyspiel.register_game(_default_type, _game_class)
