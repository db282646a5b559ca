"""Turning an agent's spec, such as `basic` or `search:samples=400`, into the agent.

It goes in two steps. `recipe_for` works out what the spec means on this machine, and reads any file
that it names. The recipe can then make the agent with any seed, here or in another process.
"""

import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.agents import AnyAgent
from lingerstone.envs.players.bots import Bot, table_name
from lingerstone.envs.players.copying import copy_for_a_job
from lingerstone.envs.players.users_bots import as_bot, is_agent
from lingerstone.helpers.errors import InputError, brief, plain_name, require_extra, unknown
from lingerstone.helpers.seeds import checked_seed, derive_seed, is_list
from lingerstone.helpers.users_code import Reference
from lingerstone.helpers.validation import Flag, Settings, plain_keys, real, validate
from lingerstone.helpers.yaml_files import read_yaml

from .adaptive.agent import AdaptiveSearch
from .neural.files import (
    AGENT_FILE,
    CLASS_NAME,
    CONFIG_FILE,
    SWEEP_FILE,
    AgentFile,
    read_agent_file,
    require_same_table,
)
from .neural.pretrained import SHIPPED, PretrainedAgent, shipped_file
from .neural.trained import agent_from, read_trusting
from .population.agent import Population, StyleAgent
from .population.made import MadeStyle, style_from
from .population.strangers import Stranger, Strangers, label_in
from .population.styles import BY_NAME
from .scout.agent import Scout
from .scripted.agent import ScriptedAgent
from .scripted.policies import SCRIPTED
from .search.agent import FlatSearch, TreeSearch
from .search.lookahead import TOLD, LookaheadSearch, LookaheadSettings
from .spec_text import existing_path, split_settings, split_table
from .users import ImportedAgent

SEARCHES = {search.kind: search for search in (FlatSearch, TreeSearch, AdaptiveSearch)}
BUILT_IN = (*SCRIPTED, *SEARCHES, "lookahead", "scout", *SHIPPED, "population", "strangers")
MAX_STYLE_NAME = 100  # characters
OTHER_SPECS = "a style such as ducker, a run folder, an agent file, or package.module:name"
MOST_LOOKAHEADS = 8  # in one spec, where each multiplies the cost of those inside it


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that is needed to make an agent. It can be pickled and sent to another machine.

    Attributes:
        make: Takes a seed, and returns the agent.
        text: The spec as it was typed, or None if the agent was given as an object.
        file: The contents of the agent file, if the spec names one or a run folder.
        network_class: The user's class that may be imported for that file, if it needs one.
    """

    make: Callable[[int], Any]
    text: str | None = None
    file: AgentFile | None = None
    network_class: Reference | None = None


Spec: TypeAlias = str | os.PathLike[str] | AnyAgent | Bot | Recipe
"""A name, a run folder, an agent file, `package.module:name`, or an agent itself."""


class _NetworkSettings(Settings):
    temperature: Annotated[Any, real(0, 10)] = None


class _FileSettings(_NetworkSettings):
    assume_unchanged: Flag = False


def make_agent(spec: Spec, seed: int = 0) -> Any:
    """The agent that `spec` names. An object with `act` or `act_batch` comes back as it is.

    Args:
        spec: A built-in name, a run folder, an agent file, or `package.module:name`. Arguments
            follow a colon: `search:samples=400`, `mynet:Mine:path=a.pt,temperature=0.5`. Numbers,
            flags, `none` and `[lists]` are read as such, unless your parameter is annotated `str`.
        seed: Fixes the agent's random choices when you call it yourself. In our environments and
            evaluations, a scripted or trained agent draws on each game's own stream instead.
    """
    seed = checked_seed(seed)
    return recipe_for(spec).make(seed)


def load_network(spec: str | os.PathLike[str], rules: Rules | None = None) -> Any:
    """An agent of our own network as a `torch.nn.Module`, to play, fine-tune or build on.

    Called on `features`, which are `Views.features` as a tensor, it returns a dict of `logits`,
    `[n, 52]` by card id; `values`, `[n]`; and `suits`, `[n, 4, width]`, its last activations.
    It has the attributes `width` and `temperature`. If the agent has no critic, or one that saw
    the hidden cards, the values are 0 until they are trained.

    Args:
        spec: `generalist`, `pretrained`, a run folder, or an agent file such as a snapshot.
        rules: The table that it is for. Only `generalist` and `pretrained` need it.
    """
    require_extra("train", "load_network", "torch")
    from .neural.loaded import LoadedNetwork

    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"load_network takes a name or a path, not {brief(spec)}")
    if not isinstance(rules, Rules | None):
        raise InputError(f"rules must be a Rules, such as env.rules, not {brief(rules)}")
    recipe = recipe_for(spec)
    file = recipe.file
    name, _ = split_settings(recipe.text or "")
    if file is None and plain_name(name) in SHIPPED:
        if rules is None:
            raise InputError(f"{name} has a network for each table, so give the rules too")
        file = recipe.make(0).file_for(rules)
    if file is None or file.network:
        raise InputError(
            f"{recipe.text} is not an agent of our own network, as generalist and pretrained are"
        )
    if rules is not None:
        require_same_table(str(recipe.text), file.rules, rules)
    return LoadedNetwork(file)


def make_bot(spec: Spec, seed: int = 0) -> Bot:
    """The same agent as `make_agent` gives, as the library sees it."""
    return as_bot(make_agent(spec, seed))


class Lookahead(LookaheadSearch):
    """Improves on any agent by trying its likeliest cards in sampled worlds, before each move.

    docs/searches.md has the method. The spec `lookahead:policy=...,rivals=...` makes one too.

    Args:
        policy: Any agent, as a spec or an object. A network of yours is asked in batches. By
            default it is `generalist`, or `counter` where there is no such network.
        rivals: Who is supposed to sit in the other seats: one agent, or one for each seat going
            left. By default the policy does. With `"told"`, whatever measures the agent tells it
            who really sits there. If you give any, its results are marked as informed.
        samples: In how many worlds it tries its cards, up to 10,000.
        critic: What the policy's values measure: `win` for the chance to win the deal, or `payoff`
            for its payoff. With `none` it plays on to the end of the deal, as it does if the policy
            has no values. `auto` is `win` for a network that `train` taught to win single deals
            and that is playing for the win now, and otherwise `none`.
        seed: Fixes its samples.
    """

    def __init__(
        self,
        policy: Spec | None = None,
        rivals: Spec | Sequence[Spec] | None = None,
        *,
        samples: int | None = None,
        critic: str = "auto",
        seed: int = 0,
    ) -> None:
        seed = checked_seed(seed)
        given = {"critic": critic} if samples is None else {"samples": samples, "critic": critic}
        settings = validate(LookaheadSettings, given, "the agent lookahead")
        described = {}
        policy_bot = None
        if policy is not None:
            policy_bot = make_bot(policy, derive_seed(seed, "policy"))
            described["policy"] = policy_bot.name

        rival_bots: list[Bot] | str | None = None
        if _means_told(rivals):
            rival_bots = described["rivals"] = TOLD
        elif rivals is not None:
            rival_bots = _make_rivals(rivals, derive_seed(seed, "rivals"))
            described["rivals"] = table_name(rival_bots)

        described |= settings.model_dump(exclude_defaults=True)
        arguments = ",".join(f"{key}={value}" for key, value in described.items())
        name = f"lookahead:{arguments}" if arguments else "lookahead"
        super().__init__(name, policy_bot, rival_bots, settings, seed)


def _means_told(rivals: Any) -> bool:
    return isinstance(rivals, str) and plain_name(rivals) == TOLD


def _refuse_misspelt_told(rivals: Any) -> None:
    if not isinstance(rivals, str) or is_built_in(rivals) or existing_path(rivals):
        return
    if rivals.isalpha():
        choices = (TOLD, *BUILT_IN)
        raise InputError(f"lookahead's rivals: {unknown('agent', rivals, choices)}, {OTHER_SPECS}")


def _make_rivals(rivals: Any, seed: int) -> list[Bot]:
    """A bot for each member of a table. Members that are the same share one, and so one batch."""
    _refuse_misspelt_told(rivals)
    specs = split_table(rivals) if isinstance(rivals, str) else rivals
    if not is_list(specs):
        specs = [specs]
    if not specs:
        raise InputError("lookahead's rivals must name at least one agent")
    keys = [spec if isinstance(spec, str) else id(spec) for spec in specs]
    made = {key: make_bot(spec, seed) for key, spec in zip(keys, specs, strict=True)}
    return [made[key] for key in keys]


def make_style(
    name: str,
    kind: str = "weighted",
    *,
    then: MadeStyle | None = None,
    from_deal: int | None = None,
    seed: int = 0,
    **parameters: Any,
) -> MadeStyle:
    """A compiled agent that plays in a style of your own, in either game and at any table.

    For example, `make_style("mine", lead={"length": 1, "rank": -0.5}, follow={"rank": 1})`.
    These are the kinds, with their parameters. The API reference lists the names that they take.

    `weighted`
        It scores each legal card by a weighted sum, and plays the best, or of equals the lowest id.
        `lead` and `follow` are dicts that give any `Feature` a weight from -1,000 to 1,000. With a
        `temperature` above 0, it samples from the softmax of the scores divided by that.
    `careful`
        It is like `weighted`, but weighs each `Prospect`.
    `network`
        It scores each card by one hidden layer of 1 to 6 units, on every `Feature` in order. Each
        unit gives `x / (1 + abs(x))`. `hidden` is `[units, 12]`, and `output` is `[units]`. The
        optional `biases` are `[units, 2]`, for leading and for following. It takes a `temperature`.
    `habit`
        It narrows its cards down in three steps. `lead_trumps` and `void_trumps` say whether it
        `saves`, `plays` or `ignores` trumps, on the lead and when it cannot follow suit; by default
        it saves and plays. `suit` lists up to three of `Key`, each of which breaks the ties of
        those before. More is better, or less with a minus, as in `-length`. `lead` and `follow` are
        each a `RankRule`. Whatever is not given is left to chance. While its `mood`, a `Mood`,
        holds, it plays by `in_mood`, which is a dict of those five parameters.
    `quirky`
        `lead` and `follow` are each a dict whose `pattern` is a `Pattern`. `echo` and `counting`
        work from `stride * cue + offset`, where `cue` is a `Cue`, and count from 0 round the pack's
        ranks or the legal cards. `favourites` plays one of the cards in `favourites` if it can;
        `favourites_first` and `others_first` say whether it plays those, and the rest, from the
        `high` or the `low` end. For `echo` and `favourites`, `first_suit` wins a tie.

    Args:
        name: What reports and records call it. It may not be the name of one of our agents.
        kind: `weighted`, `habit`, `careful`, `quirky` or `network`.
        then: Another made style, which takes over partway through a match.
        from_deal: The first deal that `then` plays, where a match's first deal is 1.
        seed: Fixes its random choices in `act` and `act_batch`. Elsewhere each game's seed does.
        parameters: Those of its kind. Every kind has `noise`, the share of its cards that it
            draws at random.
    """
    _check_style_name(name)
    return style_from(name, kind, parameters, then, from_deal, seed)


def _check_style_name(name: Any) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"a style's name must be printable text, not {brief(name)}")
    if len(name) > MAX_STYLE_NAME:
        raise InputError(f"a style's name is over the limit of {MAX_STYLE_NAME} characters")
    if "+" in name:
        raise InputError(f"the name {brief(name)} has a +, which is for joining a table's agents")
    if is_built_in(name.partition(":")[0]):
        raise InputError(f"the name {brief(name)} belongs to a built-in agent; choose another")


def recipe_for(spec: Spec | Reference) -> Recipe:
    """Work out what a spec means. None of a user's code is imported until the agent is made."""
    if isinstance(spec, Recipe):
        return spec
    if isinstance(spec, Reference):  # to a class or function that makes an agent
        return Recipe(partial(ImportedAgent, spec.name, spec, {}), spec.name)
    if not isinstance(spec, str | os.PathLike):
        if not is_agent(spec):
            raise InputError(f"{brief(spec)} is not an agent: {_how_to_wrap(spec)}")
        return Recipe(_AsItIs(spec))

    text = (spec if isinstance(spec, str) else spec_of_path(spec)).strip()
    head, settings = split_settings(text)
    name, _, tail = head.partition(":")
    if isinstance(spec, str) and is_built_in(name) and not _names_users_code(name, tail):
        refuse_if_ambiguous(name)
        return built_in(text)
    if place := existing_path(head):
        return _trained(place, text, plain_keys(settings))
    if re.fullmatch(CLASS_NAME, head):
        if len(dict(settings)) < len(settings):
            raise InputError(f"the agent {text} repeats an argument")
        return Recipe(partial(ImportedAgent, text, Reference.named(head), dict(settings)), text)
    raise _not_an_agent(text)


def _names_users_code(module: str, attribute: str) -> bool:
    """Whether `search:Mine` is in a user's `search.py`, and is no slip like `search:counter`."""
    if not attribute.isidentifier():
        return False
    is_here = Path(f"{module}.py").is_file() or Path(module, "__init__.py").is_file()
    return is_here or module in sys.modules or importlib.util.find_spec(module) is not None


@dataclass(frozen=True, eq=False)
class _AsItIs:
    """Makes an agent that was given as an object. A job gets a deep copy of this."""

    agent: Any

    def __call__(self, _seed: int) -> Any:
        return self.agent

    def __deepcopy__(self, memo: dict[int, Any]) -> "_AsItIs":
        return _AsItIs(copy_for_a_job(self.agent))


def _how_to_wrap(thing: object) -> str:
    if hasattr(thing, "predict") and hasattr(thing, "policy"):
        return "wrap an SB3 model as lingerstone.SB3Agent(model)"
    if hasattr(thing, "forward") and not isinstance(thing, type):
        return "wrap a torch module as lingerstone.TorchAgent(module)"
    return "give a name, or an object with act(view) or act_batch(views)"


def _not_an_agent(text: str) -> InputError:
    if re.fullmatch("<.*>", text):  # as a run's config names such an opponent
        return InputError(f"the agent {text} was an object in memory; give it again, from Python")
    if len(split_table(text)) > 1:
        return InputError(f"{brief(text)} is a table of agents, and just one is wanted here")
    return InputError(f"{unknown('agent', text, BUILT_IN)}, {OTHER_SPECS}")


def is_built_in(name: str) -> bool:
    """Whether one of our agents or styles has this name, in any spelling."""
    name = plain_name(name)
    return name in BUILT_IN or name in BY_NAME or name == "stranger"


def spec_of_path(path: os.PathLike[str]) -> str:
    """A path as text that cannot be taken for a built-in name."""
    text = os.fsdecode(path)
    return f"./{text}" if is_built_in(text) else text


def refuse_if_ambiguous(name: str) -> None:
    """Refuse a built-in name if the current folder has a run, sweep or agent file of that name."""
    with contextlib.suppress(OSError):  # the folder may have been removed, or not be readable
        for entry in os.listdir():
            if plain_name(entry) == plain_name(name) and _holds_agents(Path(entry)):
                raise InputError(
                    f"{name} is both a built-in agent and a saved one in the current folder. "
                    f"Write ./{entry} for the saved one, or rename that to use the built-in one"
                )


def _holds_agents(place: Path) -> bool:
    if place.is_dir():
        return (place / AGENT_FILE).is_file() or (place / SWEEP_FILE).is_file()
    try:
        read_agent_file(place)
    except InputError:
        return False
    return True


def refuse_as_out(out: object) -> None:
    """Refuse a bare built-in name for the folder of a run or a sweep."""
    if isinstance(out, str) and is_built_in(out.rstrip("/")):
        raise InputError(
            f"{out} is the name of a built-in agent, which a saved one here would make ambiguous. "
            f"Choose another, such as runs/{out}, or write ./{out} if you mean it"
        )


def built_in(spec: str) -> Recipe:
    """One of our agents, whatever the current folder holds. It is for specs that no user typed."""
    head, settings = split_settings(spec)
    name, _, tail = head.partition(":")
    return Recipe(_built_in(plain_name(name), tail, plain_keys(settings)), spec)


def _built_in(name: str, unnamed: str, settings: dict[str, str]) -> Callable[[int], Bot]:
    """`unnamed` is whatever followed the colon without a key, as in `search:400`."""
    if name in SCRIPTED or name in BY_NAME:
        if unnamed or settings:
            raise InputError(f"the agent {name} takes no settings")
        return partial(ScriptedAgent if name in SCRIPTED else StyleAgent, name)
    if name == "population":
        _refuse_unnamed(unnamed, example="population:split=test")
        return partial(Population, settings)
    if name == "strangers":
        _refuse_unnamed(unnamed, example="strangers:split=test")
        return partial(Strangers, settings)
    if name == "stranger":
        return partial(Stranger, label_in(settings))
    if name == "lookahead":
        policy = unnamed if is_built_in(unnamed) or existing_path(unnamed) else "pretrained"
        _refuse_unnamed(unnamed, example=f"lookahead:policy={policy}")
        return _lookahead(settings)
    if name == "scout":
        _refuse_unnamed(unnamed, example="scout:samples=400")
        return partial(Scout, settings)
    if name in SEARCHES:
        _refuse_unnamed(unnamed, example=f"{name}:samples=400")
        return partial(SEARCHES[name], settings)
    _refuse_unnamed(unnamed, example=f"{name}:temperature=0.5")
    return partial(PretrainedAgent, temperature=_temperature(name, settings), kind=name)


def _lookahead(settings: dict[str, str]) -> Callable[[int], Bot]:
    """The agents that it names are looked up now, so that their files travel with the recipe."""
    if len(re.findall(r"(?i)lookahead\W*:", "".join(settings.values()))) >= MOST_LOOKAHEADS:
        raise InputError(f"a spec is over the limit of {MOST_LOOKAHEADS} lookaheads")
    keys = ("policy", "rivals", *LookaheadSettings.model_fields)
    own: dict[str, Any] = {}
    last = ""
    for key, value in settings.items():
        if key in keys:
            own[key] = value
            last = key
        elif last in ("policy", "rivals") and split_settings(own[last])[1]:
            own[last] += f",{key}={value}"  # as in policy=mynet:Mine:width=8,depth=2
        else:
            raise InputError(f"the agent lookahead: {unknown('key', key, keys)}")
    if "policy" in own:
        own["policy"] = recipe_for(own["policy"])
    if "rivals" in own and not _means_told(own["rivals"]):
        _refuse_misspelt_told(own["rivals"])
        members = split_table(own["rivals"])
        recipes = {member: recipe_for(member) for member in members}
        own["rivals"] = [recipes[member] for member in members]
    return partial(_make_lookahead, own)


def _make_lookahead(arguments: dict[str, Any], seed: int) -> Bot:
    return Lookahead(**arguments, seed=seed)


def _refuse_unnamed(unnamed: str, example: str) -> None:
    if unnamed:
        raise InputError(f"name the setting, as in {example}")


def _temperature(name: str, settings: dict[str, str]) -> float | None:
    return validate(_NetworkSettings, settings, f"the agent {name}").temperature


def _trained(place: Path, text: str, settings: dict[str, str]) -> Recipe:
    allowed = settings.pop("class", None) or class_named_in(place)
    checked = validate(_FileSettings, settings, f"the agent {text}")
    file = read_trusting(_file_in(place), allowed, checked.temperature, checked.assume_unchanged)
    network_class = Reference.named(file.network.name) if file.network else None
    make = partial(agent_from, text, file, network_class=network_class)
    return Recipe(make, text, file, network_class)


def class_named_in(place: Path) -> str | None:
    """The network's class, as a run folder's config names it. A bare file is not trusted to."""
    if not (place / CONFIG_FILE).is_file():
        return None
    network = read_yaml(place / CONFIG_FILE).get("network")
    return network.get("class") if isinstance(network, dict) else None


def _file_in(place: Path) -> Path:
    return place / AGENT_FILE if place.is_dir() else place


def place_of(spec: str) -> Path | None:
    """The run folder or file that a spec points to, if it points to one."""
    head, _ = split_settings(spec)
    return existing_path(head)


def network_file(spec: str, rules: Rules) -> Path | None:
    """The agent file that a spec points to, or that of a shipped network at this table."""
    head, _ = split_settings(spec)
    if is_built_in(head):
        refuse_if_ambiguous(head)
        return shipped_file(plain_name(head), rules) if plain_name(head) in SHIPPED else None
    place = existing_path(head)
    return _file_in(place) if place else None
