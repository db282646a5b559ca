"""What a probe asks of an agent: who it is, and how it plays some fixed deals against `random`.

It plays whole episodes, seated as in any measurement, so its memory and its later deals count.
"""

import dataclasses
import functools
import hashlib

from lingerstone.agents.scripted.agent import ScriptedAgent
from lingerstone.agents.specs import Recipe
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Record
from lingerstone.envs.players.bots import BuiltInAgent
from lingerstone.envs.players.copying import copy_for_a_job
from lingerstone.envs.players.identity import identity_of
from lingerstone.envs.players.seating import Lineup
from lingerstone.envs.players.users_bots import UsersBot, as_bot
from lingerstone.helpers.probes import Answers, Probe, global_generators

from .duplicate import Conditions, play_deals

DEALS = 128  # which give an agent several hundred choices
FEW_DEALS = 16  # for our searches, which are slow, and whose every card depends on much
CONDITIONS = Conditions(duplicate=False, illegal="random")


def agent_probe(what: str, recipe: Recipe, rules: Rules) -> Probe:
    """Every random generator is seeded for this one, so that it sees the code and the weights."""
    return Probe(what, functools.partial(_answers, recipe, rules, seeded=True))


def luck_probe(what: str, recipe: Recipe, rules: Rules) -> Probe:
    """This one leaves the generators as they are, to see whether its luck is the same too."""
    return Probe(f"the luck of {what}", functools.partial(_answers, recipe, rules, seeded=False))


def _answers(recipe: Recipe, rules: Rules, seeded: bool) -> Answers:
    seed = 0 if seeded else None
    with global_generators(seed):
        bot = as_bot(copy_for_a_job(recipe.make(0), seeded_afresh=seeded))  # which leaves no mark
    is_search = isinstance(bot, BuiltInAgent) and not bot.takes_batches
    deals = DEALS if seeded and not is_search else FEW_DEALS
    rules = dataclasses.replace(rules, deals=min(rules.deals or deals, deals))
    assert rules.deals
    rivals = Lineup.going_left([ScriptedAgent("random", 0)] * (rules.players - 1))
    cards = hashlib.sha256()

    def note(record: Record) -> None:
        for deal in record.deals:
            cards.update(bytes(deal.plays))

    with global_generators(seed):  # again, since making the agent may have imported torch
        episodes = deals // rules.deals
        play_deals(bot, [rivals], rules, episodes, 0, "probe", CONDITIONS, on_record=note)
    answers = {"cards": cards.hexdigest()}
    if type(bot) is not UsersBot:  # all that is known of a user's object is the name of its class
        answers["identity"] = repr(tuple(identity_of(bot, rules)))
    return answers
