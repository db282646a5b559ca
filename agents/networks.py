"""`load_network`, for an agent of our own network as a torch module."""

import os
from typing import Any

from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, brief, plain_name, require_extra

from .neural.files import require_same_table
from .neural.pretrained import SHIPPED
from .spec_text import split_settings
from .specs import recipe_for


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
    if plain_name(name) == "watcher":
        raise InputError(
            "load_network cannot give watcher, whose network is a class of its own. To train on "
            "from its weights, give a config init: watcher; to play it, use make_agent"
        )
    if file is None or file.network:
        raise InputError(
            f"{recipe.text} is not an agent of our own network, as generalist and pretrained are"
        )
    if rules is not None:
        require_same_table(str(recipe.text), file.rules, rules)
    return LoadedNetwork(file)
