"""Timing an agent's moves, in games that are played for that alone, one move at a time."""

import contextlib
import functools
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lingerstone.envs.core.store import FIRST_ROW
from lingerstone.envs.engine.bits import Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Game, View
from lingerstone.envs.players.abilities import needs_rivals, occupant_of
from lingerstone.envs.players.asking import BotInManyGames, BotInOneGame
from lingerstone.envs.players.bots import NO_CARD, Bot
from lingerstone.envs.players.in_copies import seated
from lingerstone.envs.players.memory import SUBJECT
from lingerstone.envs.players.users_bots import UsersBot
from lingerstone.helpers.seeds import derive_seed

MOVES_TO_TIME = 400
MOST_GAMES_TIMED = 400
MOST_SECONDS_TIMING = 5


class _Move(NamedTuple):
    seconds: float
    had_a_choice: bool


@contextlib.contextmanager
def _on_one_thread() -> Iterator[None]:
    """Hold torch to one thread meanwhile.

    On a busy machine its threads wait for each other, for far longer than a move takes.
    """
    torch = sys.modules.get("torch")  # if torch has not been imported, the agent does not use it
    with contextlib.ExitStack() as undo:
        if torch:
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


@_on_one_thread()
def seconds_a_move(
    player: Bot, rivals: Bot, rules: Rules, seed: int, illegal: str = "raise"
) -> float:
    """Return the mean time that the agent takes over a move with a choice."""
    timed_game = functools.partial(_timed_game, player, rivals, rules, seed, illegal)
    games = map(timed_game, range(MOST_GAMES_TIMED))
    moves = (move.seconds for game in games for move in game if move.had_a_choice)
    next(moves, None)  # the first may have compiled something
    times = []
    for seconds in moves:
        times.append(seconds)
        if len(times) >= MOVES_TO_TIME or sum(times) >= MOST_SECONDS_TIMING:
            break
    return statistics.fmean(times) if times else 0.0


@_on_one_thread()
def seconds_a_move_in_series(
    player: Bot, rivals: Bot, rules: Rules, seed: int, illegal: str = "raise"
) -> float:
    """Return all the agent's time in some whole series, divided by its moves with a choice.

    So its learning counts, at whichever moves it does that.
    """
    timed_game = functools.partial(_timed_game, player, rivals, rules, seed, illegal)
    list(timed_game(0))  # any deal of the first may compile something
    seconds = 0.0
    choices = 0
    for number in range(1, MOST_GAMES_TIMED):
        for move in timed_game(number):
            seconds += move.seconds
            choices += move.had_a_choice
        if choices >= MOVES_TO_TIME or seconds >= MOST_SECONDS_TIMING:
            break
    return seconds / choices if choices else 0.0


def _timed_game(
    player: Bot, rivals: Bot, rules: Rules, seed: int, illegal: str, number: int
) -> Iterator[_Move]:
    """Play one episode, and yield each move that an arena would have asked the agent for."""
    game_seed = derive_seed(seed, "timing", number)
    game = Game(rules, game_seed)
    seat = (number + 1) % rules.players
    if needs_rivals(player):
        rivals = occupant_of(rivals, game_seed, seat)
        player = player.with_rivals([rivals])
    timed: Callable[[View], Card] = BotInOneGame(player, game_seed, SUBJECT).play
    if illegal != "raise" and isinstance(player, UsersBot):
        timed = _forgiving(player, game)
    others = BotInOneGame(rivals, game_seed)
    while not game.is_over:
        view = game.view()
        if view.seat != seat:
            game.play(others.play(view))
            continue
        had_a_choice = len(view.legal) > 1
        started = time.perf_counter()
        card = timed(view)
        seconds = time.perf_counter() - started
        game.play(card)
        if had_a_choice or player.asked_when_forced:
            yield _Move(seconds, had_a_choice)


def _forgiving(player: Bot, game: Game) -> Callable[[View], Card]:
    """Ask as an arena does, which can go on after an illegal answer. Any card will do then."""
    asked = BotInManyGames(seated(player, game.rules), illegal="random", role=SUBJECT)

    def card_for(view: View) -> Card:
        card = asked.cards(game.store, FIRST_ROW).item()
        return view.legal[0] if card == NO_CARD else card

    return card_for
