"""What release 0.2.0 gives for fixed seeds, beyond what `pinned_environments.py` covers.

It uses public names alone. `python tests/pinned_agents.py FOLDER`, run on that release, wrote
tests/data/release-0.2. Add cases under new names, and never regenerate the old ones.
"""

import contextlib
import inspect
import io
import json
import sys
import tempfile
import warnings
import zlib
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from pinned_environments import IDS, TABLES, digest, evaluation, named, picks, rounded, sb3, vector

import lingerstone
from lingerstone.cli import lingerstone as command_group
from lingerstone.cli import main

POSITIONS = {
    "linger_longer": {
        "hands": ["AS 2H 9C", "KS 3H", "4D 5D 7H", "QC JC 8H"],
        "trick": "3S",
        "to_move": 2,
        "shown": "8H",
        "shown_out": {0: {"D": 1}},
    },
    "rolling_stone": {
        "hands": ["7C JC AC 9H 8S KS", "8C 7H 8H AD", "TC TH JH", "QC QH 7S"],
        "known": {1: "7H"},
        "shown_out": {2: "S"},
        "plays": 30,
    },
}


class OneAtATime:
    """An agent with only `act`. Its card depends on the view alone, and not on when it is asked."""

    name = "mine"

    def act(self, view):
        return view.legal[zlib.crc32(repr(view.history).encode()) % len(view.legal)]


class ManyAtOnce:
    name = "mine"

    def act_batch(self, views):
        turns = views.history(6).astype(int).sum(axis=(1, 2))
        return picks(views.action_mask, turns[:, None])


def torch_agent(game, options):
    """Its weights are whole numbers, so that its logits are the same on every machine."""
    import torch

    size = lingerstone.make_batch(game, 1, **options).reset().observation.shape[1]
    layer = torch.nn.Linear(size, 52, bias=False)
    weights = np.random.RandomState(0).randint(-1, 2, (52, size))
    layer.weight.data = torch.tensor(weights, dtype=torch.float32)
    return lingerstone.TorchAgent(layer, temperature=4, seed=3)


def opinion(scores):
    beliefs = scores.beliefs and {seat: tuple(one) for seat, one in scores.beliefs.items()}
    errors = scores.errors and {card: min(error, 9.0) for card, error in scores.errors.items()}
    values = {card: round(score, 4) for card, score in scores.items()}
    return values, errors and {card: round(error, 4) for card, error in errors.items()}, beliefs


def acting(game, options, make, with_scores=False):
    agent, env = make(), lingerstone.make_env(game, **options)
    for seed in range(2):
        env.reset(seed=seed)
        for turn in range(60):
            if env.game.is_over:
                break
            if with_scores and turn % 7 == 0:
                yield opinion(agent.scores(env.view()))
            env.step(agent.act(env.view()))
        yield env.record().to_json()


def acting_in_batches(game, options, make):
    agent, batch = make(), lingerstone.make_batch(game, 6, 2, keep_records=True, **options)
    batch.reset()
    for _ in range(50):
        views = batch.views()
        yield views.seat, views.history(9), tuple(batch.step(agent.act_batch(views)))


def batch_with_opponents(game, options, opponents, **arguments):
    batch = lingerstone.make_batch(game, 5, 3, opponents=opponents(), **arguments, **options)
    step = batch.reset()
    for turn in range(60):
        yield tuple(step), batch.state(), batch.opponent_names(), batch.final_observations()
        if turn == 20:
            batch.set_opponents({2: ["ducker", "greedy"]})
        if turn == 40:
            step = batch.reset(seed=[7, 8], mask=np.arange(5) % 2 == 1)
        step = batch.step(picks(step.action_mask, turn))


def cut_short(game, options, opponents, mode):
    envs = gymnasium.make_vec(
        IDS[game], 4, opponents=opponents(), max_episode_steps=3, autoreset_mode=mode, **options
    )
    yield envs.reset(seed=[1, 2, 3, 4])
    for turn in range(25):
        yield envs.step(picks(envs.action_masks(), turn)), envs.opponent_names(finished=True)


def sampled_batches(game, options):
    env = lingerstone.make_env(game, **options)
    env.reset(seed=4)
    for turn in range(12):
        if env.game.is_over:
            return
        batch = env.view().sample_batch(3, turn)
        yield batch.state(), tuple(batch.step(picks(batch.current().action_mask, turn)))
        env.step(env.game.legal[turn % len(env.game.legal)])


def from_a_position(game):
    position = lingerstone.make_position(game, seed=3, **POSITIONS[game])
    for spec in ("search:samples=20", "adaptive:samples=20"):
        yield opinion(lingerstone.make_agent(spec).scores(position.view()))
    yield position.view().sample(1).hands, position.view().history
    while not position.is_over:
        position.play(position.legal[-1])
    record = lingerstone.Record.of(position)
    yield record.to_json(), tuple(record.arrays())


def collected(game, options, ending):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"games.{ending}")
        scores = ending == "parquet"
        against = ["gnat", OneAtATime(), "random", "counter"][: options.get("players", 4) - 1]
        lingerstone.collect(
            "search:samples=5", game, 6, path, against, 2, scores=scores, quiet=True, rules=options
        )
        for lot in lingerstone.read_arrays(path):
            yield {name: column.tolist() for name, column in lot.items()}


def advantages():
    random = np.random.RandomState(0)
    seats, values = random.randint(3, size=(40, 5)), random.randint(9, size=(40, 5)) / 8
    rewards, endings = random.randint(2, size=(40, 5, 3)), random.rand(40, 5)
    yield lingerstone.seat_advantages(
        seats, values, rewards, endings < 0.1, endings > 0.9, 0.5, 0.5
    )


def cases():
    users = {
        "an agent with act": OneAtATime,
        "an agent with act_batch": ManyAtOnce,
        "a mixed pool": lambda: [OneAtATime(), "random", ManyAtOnce(), "population"],
    }
    for label, table in TABLES.items():
        networks = ["generalist", "generalist:temperature=1"] if not table[1] else []
        for spec in ("population", "population:split=test,tables=mixed", "dreamer", *networks):
            make = partial(lingerstone.make_agent, spec, 5)
            yield f"{label}: {spec} acts", partial(acting, *table, make)
            yield f"{label}: {spec} acts in batches", partial(acting_in_batches, *table, make)
            case = partial(evaluation, *table, named("counter"), named(spec), 150)
            yield f"{label}: evaluate against {spec}", case
        for spec in ("adaptive:samples=40", "search:samples=40", "ismcts:samples=40"):
            make = partial(lingerstone.make_agent, spec, 5)
            yield f"{label}: {spec} acts and scores", partial(acting, *table, make, True)
        make = partial(torch_agent, *table)
        yield f"{label}: a torch module acts", partial(acting, *table, make)
        yield f"{label}: a torch module acts in batches", partial(acting_in_batches, *table, make)
        for name, agent in {**users, "a torch module": make}.items():
            for mode in ("NextStep", "SameStep"):
                case = partial(vector, *table, agent, autoreset_mode=mode, keep_records=True)
                yield f"{label}: {mode} vector against {name}", case
                yield (
                    f"{label}: {mode} cut short by {name}",
                    partial(cut_short, *table, agent, mode),
                )
            yield f"{label}: sb3 against {name}", partial(sb3, *table, agent)
            for skip in (False, True):
                case = partial(batch_with_opponents, *table, agent, skip_forced=skip)
                yield f"{label}: batch against {name}, skip_forced={skip}", case
            if "pool" not in name:
                case = partial(evaluation, *table, agent, named("random"), 12)
                yield f"{label}: evaluate {name}", case
                case = partial(evaluation, *table, named("basic"), agent, 12)
                yield f"{label}: evaluate against {name}", case
        yield f"{label}: sampled batches", partial(sampled_batches, *table)
        for ending in ("jsonl", "parquet"):
            yield f"{label}: collect {ending}", partial(collected, *table, ending)
    for game in IDS:
        yield f"{game}: from a position", partial(from_a_position, game)
        case = partial(evaluation, game, {}, named("adaptive"), named("gnat"), 2)
        yield f"{game}: evaluate adaptive", case
        for style in lingerstone.STYLES:
            case = partial(evaluation, game, {}, named(style.name), named("random"), 60)
            yield f"{game}: evaluate {style.name}", case
    yield "advantages", advantages


MEASUREMENTS = {
    "evaluation": "evaluate counter --game rolling_stone --against basic,gnat --deals 30",
    "comparison": "evaluate counter --compare basic --game linger_longer --deals 30",
    "tournament": "tournament random basic counter --game rolling_stone --deals 30 --workers 1",
    "suite": "suite counter --game rolling_stone --deals 6 --workers 1",
}


def printed(arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main(arguments)
    return out.getvalue()


def measurement(kind):
    """The JSON that a command prints, less what depends on the machine."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        found = json.loads(printed([*MEASUREMENTS[kind].split(), "--json"]))
    del found["versions"]
    found.pop("milliseconds_a_move", None)
    return rounded(found)


def parameters_of(thing):
    """Each is written as its name, its kind and its default."""
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
        for one in parameters
    ]


def public_surface():
    """Every public function, member and flag, with its parameters."""
    surface = {}
    for name in sorted(set(lingerstone.__all__) - {"__version__"}):
        thing = getattr(lingerstone, name)
        constructed = name in ("TorchAgent", "SB3Agent", "Run", "Record", "Rules", "Result")
        surface[name] = parameters_of(thing) if inspect.isfunction(thing) or constructed else []
        for owner in getattr(thing, "__mro__", ()):
            for member in vars(owner) if "lingerstone" in owner.__module__ else ():
                value = getattr(thing, member, None)
                internal = (inspect.getdoc(value) or "").startswith("Internal")
                if not member.startswith("_") and not internal:
                    is_method = inspect.isroutine(value)
                    surface[f"{name}.{member}"] = parameters_of(value) if is_method else []
    for name, command in command_group.commands.items():
        for option in command.params:
            for flag in option.opts if option.param_type_name == "option" else ():
                surface[f"lingerstone {name} {flag}"] = []
    return surface


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    digests = {name: digest(case()) for name, case in cases()}
    (folder / "seeded.json").write_text(json.dumps(digests, indent=0) + "\n")
    lines = [f"{json.dumps(name)}: {json.dumps(one)}" for name, one in public_surface().items()]
    (folder / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for kind in MEASUREMENTS:
        (folder / f"{kind}.json").write_text(json.dumps(measurement(kind)) + "\n")
