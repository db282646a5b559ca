"""What fixed seeds give, through public names alone.

`python tests/pinned_environments.py` prints it as JSON. tests/data/seeded-v1.json is that
output for release 0.1.0: add cases under new names, and never regenerate the old ones.
"""

import contextlib
import hashlib
import io
import json
import random
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import scipy.stats

import lingerstone
from lingerstone.cli import main

IDS = {
    "linger_longer": "lingerstone/LingerLonger-v0",
    "rolling_stone": "lingerstone/RollingStone-v0",
}
TABLES = {
    "linger": ("linger_longer", {}),
    "linger match": (
        "linger_longer",
        {"players": 5, "preset": "lift_smoke", "ranks": 7, "deals": 3, "dealer": "high_card"},
    ),
    "rolling": ("rolling_stone", {}),
    "rolling cut short": ("rolling_stone", {"players": 5, "max_plays": 25, "dealer": "random"}),
    "rolling match": (
        "rolling_stone",
        {"scoring": "win", "target": 2, "max_plays": 14, "at_limit": "fewest_cards"},
    ),
}
AGENTS = ["random", "greedy", "basic", "counter", "search:samples=9", "ismcts:samples=9"]
SEEDS = [3, 4, 5, 6, 7]  # of the games of a vector
# The `repr` of each int8, at that index. The negative ones count from the end.
INT8_REPRS = np.array([repr(number) for number in (*range(128), *range(-128, 0))], object)


class Whimsical:
    """Keeps one random stream for all its games, so the order of the calls shows.

    That order is not promised, so it plays here only where there is one game at a time.
    `pinned_agents.py` has agents in many games whose cards do not depend on it.
    """

    def __init__(self, seed=0):
        chooser = random.Random(seed)
        self.choose = lambda cards: chooser.choice(cards)  # a callback, which its copies share

    def act(self, view):
        return self.choose(view.legal)


def plain(value):
    if isinstance(value, np.ndarray) and value.dtype == np.int8 and value.ndim > 0:
        return ["int8", INT8_REPRS[value].tolist()]  # as below, but far quicker for observations
    if isinstance(value, np.ndarray):
        return [str(value.dtype), plain(value.tolist())]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else repr(value)


def digest(values):
    return hashlib.sha256(json.dumps([plain(value) for value in values]).encode()).hexdigest()[:16]


def picks(masks, turn):
    """A legal card from each mask, a different one from turn to turn."""
    scores = masks * (1 + (np.arange(52) * 7 + turn * 11) % 53)
    return scores.argmax(axis=-1)


def stacked(rules, count):
    decks = [random.Random(n).sample(rules.deck, len(rules.deck)) for n in range(count)]
    return {"decks": decks, "dealer": 1}


def aec(game, options, **arguments):
    env = lingerstone.make_env(game, "ansi", **arguments, **options)
    for seed, choices in [(1, None), (None, None), (2, stacked(env.rules, 2))]:
        env.reset(seed, choices)
        for turn, name in enumerate(env.agent_iter()):
            seen, _, terminated, truncated, _ = last = env.last()
            yield name, last, env.rewards, env.state(), env.render(), env.view().history
            card = turn % 52 if "illegal" in arguments and turn % 9 == 8 else None
            live = not (terminated or truncated)
            env.step((card or picks(seen["action_mask"], turn)) if live else None)
        yield env.record().to_json(), tuple(env.record().arrays())


def one_seat(game, options, opponents, **arguments):
    env = gymnasium.make(IDS[game], opponents=opponents(), **arguments, **options).unwrapped
    for seed, choices in [(1, None), (None, None), (None, None), (2, stacked(env.rules, 2))]:
        outcome = *env.reset(seed=seed, options=choices), False, False
        for turn in range(10**6):
            yield outcome, env.view().history, env.action_masks()
            if any(outcome[2:4]):
                break
            astray = "illegal" in arguments and turn % 4 == 3
            outcome = env.step(turn % 52 if astray else picks(outcome[0]["action_mask"], turn))
        yield env.record().to_json()


def vector(game, options, opponents, **arguments):
    envs = gymnasium.make_vec(IDS[game], 5, opponents=opponents(), **arguments, **options)
    for seed, choices in [(SEEDS, None), (None, None), ([9, 8, 7, 6, 5], stacked(envs.rules, 1))]:
        yield envs.reset(seed=seed, options=choices)
        for turn in range(40):
            cards = picks(envs.action_masks(), turn)
            cards[turn % 5] = turn if "illegal" in arguments else cards[turn % 5]
            yield (outcome := envs.step(cards))
            for row in np.flatnonzero(outcome[2] | outcome[3]):
                yield arguments.get("keep_records") and envs.record(row).to_json()


def sb3(game, options, opponents):
    envs = lingerstone.make_sb3_env(game, 5, opponents=opponents(), seed=SEEDS, **options)
    for _ in range(2):
        yield envs.reset()
        for turn in range(40):
            *outcome, infos = envs.step(picks(envs.action_masks(), turn))
            yield outcome, [info.get("terminal_observation") for info in infos]
            yield [bool(info.get("TimeLimit.truncated")) for info in infos]


def batch(game, options, **arguments):
    games = lingerstone.make_batch(game, 5, 3, **arguments, **options)
    for seed in (None, None, 4):
        step = games.reset(seed)
        for turn in range(120):
            yield tuple(step), games.seeds
            step = games.step(picks(step.action_mask, turn))
            for row in np.flatnonzero(step.terminated | step.truncated):
                yield arguments and games.record(row).to_json()


def openspiel(game):
    import pyspiel

    import lingerstone.envs.openspiel  # noqa: F401

    options = {"players": 3, "ranks": 4, "reshuffle": True} if game == "linger_longer" else {}
    state = pyspiel.load_game(f"lingerstone_{game}", options).new_initial_state()
    chooser = random.Random(0)
    while not state.is_terminal():
        yield str(state), state.information_state_string(1), state.information_state_tensor(1)
        if not state.is_chance_node():
            yield state.resample_from_infostate(0, chooser.random).history()
        state.apply_action(chooser.choice(state.legal_actions()))
    yield state.returns()


def acting(game, options, spec):
    agent, env = lingerstone.make_agent(spec, seed=5), lingerstone.make_env(game, **options)
    for seed in range(3):
        env.reset(seed=seed)
        while not env.game.is_over:
            yield "samples" in spec and agent.scores(env.view())
            env.step(agent.act(env.view()))
        yield env.record().to_json()


def samples(game, options):
    env = lingerstone.make_env(game, **options)
    env.reset(seed=6)
    for turn in range(10**6):
        yield lingerstone.Record.of(env.game.view(turn % 4).sample(turn)).to_json()
        if env.game.is_over:
            return
        env.step(env.game.legal[turn % len(env.game.legal)])


def rounded(value):
    """Intervals pass through SciPy, whose last digits may differ between versions."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return round(value, 9) + 0 if isinstance(value, float) else value


def restore_textbook_ends(estimate, samples, is_share):
    """The digests hold Wilson's and Student's intervals even where they are too narrow.

    That is where fewer than 20 deals differ from the commonest. There alone, the ends of an
    interval may differ from those that were pinned, so these are worked out again from the deals.
    """
    size, mean = len(samples), estimate["mean"]
    unusual = size - np.unique(samples.round(9), return_counts=True)[1].max()
    if unusual >= 20:
        return
    t, variance = scipy.stats.t.ppf(0.975, size - 1), samples.var(ddof=1)
    if not is_share:
        margin = t * (variance / size) ** 0.5
        ends = mean - margin, mean + margin
    elif not unusual:
        unseen = 1 - 0.025 ** (1 / size)
        ends = mean * (1 - unseen), mean + (1 - mean) * unseen
    else:
        pull = t**2 * variance / (mean * (1 - mean) * size)
        margin = (pull * mean * (1 - mean) + pull**2 / 4) ** 0.5
        ends = np.clip((mean + pull / 2 + np.array([-margin, margin])) / (1 + pull), 0, 1)
    estimate["low"], estimate["high"] = map(float, ends)


def evaluation(game, options, agent, against, deals):
    found = lingerstone.evaluate(agent(), game, against(), deals, 7, rules=options)
    result = found.to_dict()
    wins, payoffs = found.outcomes[:2]
    restore_textbook_ends(result["win_rate"], wins.mean(axis=1), is_share=True)
    restore_textbook_ends(result["payoff"], payoffs.mean(axis=1), is_share=False)
    for seat, estimate in enumerate(result["wins_by_seat"]):
        restore_textbook_ends(estimate, wins[:, seat], is_share=True)
    fields = ("agent", "against", "deals", "win_rate", "payoff", "wins_by_seat", "at_limit")
    yield [rounded(result[field]) for field in fields]


def commands(game, options):
    rules = [part for key, value in options.items() for part in ("--set", f"{key}={value}")]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "games.jsonl"))
        for arguments in (
            ["evaluate", "counter", "--game", game, *rules, "--deals", "40", "--record", path],
            ["replay", path, "--episode", "3"],
            ["replay", path, "--episode", "5", "--seat", "1"],
        ):
            with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
                main(arguments)
            yield arguments[0] == "replay" and out.getvalue()
        records = lingerstone.read_records(path)  # which have since come to name their subject
        yield "".join(f"{replace(record, subject=None).to_json()}\n" for record in records)


def named(spec):
    return lambda: spec


def cases():
    pools = {spec: named(spec) for spec in AGENTS[:5]}
    pools["a pool"] = named(["basic", "random", "counter"])
    for label, table in TABLES.items():
        agents = [*AGENTS, *["pretrained"] * (not table[1])]
        yield f"{label}: aec", partial(aec, *table)
        for name in ("batch", "batch with records"):
            keeping = {"keep_records": True} if "records" in name else {}
            yield f"{label}: {name}", partial(batch, *table, **keeping)
        case = partial(one_seat, *table, lambda: [Whimsical(), "basic", Whimsical(1)])
        yield f"{label}: gymnasium against a user's", case
        for name, pool in pools.items():
            yield f"{label}: gymnasium against {name}", partial(one_seat, *table, pool)
            yield f"{label}: sb3 against {name}", partial(sb3, *table, pool)
            for mode in ("NextStep", "SameStep"):
                case = partial(vector, *table, pool, autoreset_mode=mode)
                yield f"{label}: {mode} vector against {name}", case
        for illegal in ("forfeit", "random"):
            pool = pools["a pool"]
            yield f"{label}: aec, {illegal}", partial(aec, *table, illegal=illegal)
            yield f"{label}: gymnasium, {illegal}", partial(one_seat, *table, pool, illegal=illegal)
            for mode in ("NextStep", "SameStep"):
                arguments = {"illegal": illegal, "autoreset_mode": mode, "keep_records": True}
                case = partial(vector, *table, pool, seat=2, **arguments)
                yield f"{label}: {mode} vector, {illegal}", case
        for spec in agents:
            yield f"{label}: {spec} acts", partial(acting, *table, spec)
            deals = 1500 if spec in AGENTS[:4] else 20
            case = partial(evaluation, *table, named(spec), named("basic"), deals)
            yield f"{label}: evaluate {spec}", case
        yield f"{label}: samples", partial(samples, *table)
        yield f"{label}: commands", partial(commands, *table)
    yield "linger: aec, eliminating", partial(aec, *TABLES["linger"], eliminate="immediately")
    for game in IDS:
        yield f"{game}: openspiel", partial(openspiel, game)
        yield f"{game}: against pretrained", partial(vector, game, {}, named("pretrained"))
        for spec in ("search", "ismcts"):
            case = partial(evaluation, game, {}, named(spec), named("counter"), 2)
            yield f"{game}: evaluate {spec}", case


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps({name: digest(case()) for name, case in cases()}, indent=0))
