"""Turning an agent's spec, such as `basic` or `search:samples=400`, into the agent.

It goes in two steps. `recipe_for` works out what the spec means on this machine, and reads any file
that it names. The recipe can then make the agent with any seed, here or in another process.
"""

import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from lingerstone.envs.players.agents import AnyAgent
from lingerstone.envs.players.bots import Bot, table_name
from lingerstone.envs.players.copying import copy_for_a_job
from lingerstone.envs.players.users_bots import as_bot, is_agent
from lingerstone.helpers.errors import InputError, brief, plain_name, unknown
from lingerstone.helpers.seeds import checked_seed, derive_seed, is_list
from lingerstone.helpers.users_code import Reference
from lingerstone.helpers.validation import Flag, Settings, plain_keys, real, validate
from lingerstone.helpers.yaml_files import ArgumentReader, read_argument

from .names import BUILT_IN, OTHER_SPECS, SEARCHES, is_built_in, refuse_if_ambiguous, spec_of_path
from .neural.files import CLASS_NAME, AgentFile
from .neural.pretrained import PretrainedAgent
from .neural.trained import agent_from, read_trusting
from .population.agent import Population, StyleAgent
from .population.strangers import Stranger, Strangers, label_in
from .population.styles import BY_NAME
from .saved import class_named_in, file_in
from .scout.agent import Scout
from .scripted.agent import ScriptedAgent
from .scripted.policies import SCRIPTED
from .search.lookahead import TOLD, LookaheadSearch, LookaheadSettings
from .spec_text import existing_path, split_settings, split_specs, split_table
from .users import ImportedAgent
from .watcher.agent import Watcher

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
            who really sits there. If you give any, its results are marked as informed. In a spec,
            several are a list, as in `lookahead:rivals=[basic,ducker,counter]`.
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


def _rivals_in(text: str) -> list[str]:
    """`a+b+c` and `[a,b,c]` are the same."""
    if text.startswith("[") and text.endswith("]") and not existing_path(text):
        return split_specs(text[1:-1])
    return split_table(text)


def _make_rivals(rivals: Any, seed: int) -> list[Bot]:
    """A bot for each member of a table. Members that are the same share one, and so one batch."""
    _refuse_misspelt_told(rivals)
    specs = _rivals_in(rivals) if isinstance(rivals, str) else rivals
    if not is_list(specs):
        specs = [specs]
    if not specs:
        raise InputError("lookahead's rivals must name at least one agent")
    keys = [spec if isinstance(spec, str) else id(spec) for spec in specs]
    made = {key: make_bot(spec, seed) for key, spec in zip(keys, specs, strict=True)}
    return [made[key] for key in keys]


def recipe_for(spec: Spec | Reference, read: ArgumentReader = read_argument) -> Recipe:
    """Work out what a spec means. None of a user's code is imported until the agent is made.

    `read` gives the value of each argument for that code.
    """
    if isinstance(spec, Recipe):
        return spec
    if isinstance(spec, Reference):  # to a class or function that makes an agent
        return Recipe(partial(ImportedAgent, spec.name, spec, {}, read), spec.name)
    if not isinstance(spec, str | os.PathLike):
        if not is_agent(spec):
            raise InputError(f"{brief(spec)} is not an agent: {_how_to_wrap(spec)}")
        return Recipe(_AsItIs(spec))

    text = (spec if isinstance(spec, str) else spec_of_path(spec)).strip()
    head, settings = split_settings(text)
    name, _, tail = head.partition(":")
    if isinstance(spec, str) and is_built_in(name) and not _names_users_code(name, tail):
        refuse_if_ambiguous(name)
        return built_in(text, read)
    if place := existing_path(head):
        return _trained(place, text, plain_keys(settings))
    if re.fullmatch(CLASS_NAME, head):
        if len(dict(settings)) < len(settings):
            raise InputError(f"the agent {text} repeats an argument")
        make = partial(ImportedAgent, text, Reference.named(head), dict(settings), read)
        return Recipe(make, text)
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


def built_in(spec: str, read: ArgumentReader = read_argument) -> Recipe:
    """One of our agents, whatever the current folder holds. It is for specs that no user typed."""
    head, settings = split_settings(spec)
    name, _, tail = head.partition(":")
    return Recipe(_built_in(plain_name(name), tail, plain_keys(settings), read), spec)


def _built_in(
    name: str, unnamed: str, settings: dict[str, str], read: ArgumentReader
) -> Callable[[int], Bot]:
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
        return _lookahead(settings, read)
    if name == "scout":
        _refuse_unnamed(unnamed, example="scout:samples=400")
        return partial(Scout, settings)
    if name in SEARCHES:
        _refuse_unnamed(unnamed, example=f"{name}:samples=400")
        return partial(SEARCHES[name], settings)
    _refuse_unnamed(unnamed, example=f"{name}:temperature=0.5")
    if name == "watcher":
        return partial(Watcher, temperature=_temperature(name, settings))
    return partial(PretrainedAgent, temperature=_temperature(name, settings), kind=name)


def _lookahead(settings: dict[str, str], read: ArgumentReader) -> Callable[[int], Bot]:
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
        own["policy"] = recipe_for(own["policy"], read)
    if "rivals" in own and not _means_told(own["rivals"]):
        _refuse_misspelt_told(own["rivals"])
        members = _rivals_in(own["rivals"])
        recipes = {member: recipe_for(member, read) for member in members}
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
    file = read_trusting(file_in(place), allowed, checked.temperature, checked.assume_unchanged)
    network_class = Reference.named(file.network.name) if file.network else None
    make = partial(agent_from, text, file, network_class=network_class)
    return Recipe(make, text, file, network_class)
