"""`make_style`, for an agent that plays in a style of the user's own."""

from typing import Any

from lingerstone.helpers.errors import InputError, brief

from .names import is_built_in
from .population.made import MadeStyle, style_from

MAX_STYLE_NAME = 100  # characters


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
