"""Who an agent is, however it was named, and whom it says that it has trained against.

Neither is any part of playing. A bot that has more to say than its name defines the method
`identity(rules)` or `training_record(rules)`, and all other code calls the two functions here.
"""

from typing import Any, NamedTuple

from lingerstone.envs.games.rules import Rules

from .bots import Bot, BuiltInAgent


class Identity(NamedTuple):
    """Two bots with equal identities are one agent, given twice.

    Attributes:
        players: All that it may play as. Each is the name of a built-in agent, a style, a stranger
            or a family of strangers; a digest of a network's weights or of a made style's
            parameters; or `module:name` for a user's code. Agent files store their opponents'.
        settings: Whatever else changes its cards, such as a temperature or a search's budget. An
            agent that has met it under some settings has met it under all.
    """

    players: tuple[str, ...]
    settings: str = ""


class TrainingRecord(NamedTuple):
    """The opponents that an agent says that it has trained against.

    Attributes:
        opponents: As they were given: specs, or any table or pool of them.
        players: Those of their identities at the time, if that was stored.
        config: That of the run that trained it, if one of ours did.
    """

    opponents: Any = ()
    players: tuple[str, ...] | None = None
    config: dict[str, Any] | None = None


def identity_of(bot: Bot, rules: Rules) -> Identity:
    """The bot's identity at this table. Most of our own are known by their names."""
    own = getattr(bot, "identity", None)
    return own(rules) if own else Identity((bot.name,))


def training_record_of(bot: Bot, rules: Rules) -> TrainingRecord | None:
    """Whom the bot has trained against, or None if that is not known. Most of ours never train."""
    own = getattr(bot, "training_record", None)
    if own:
        return own(rules)
    return TrainingRecord() if isinstance(bot, BuiltInAgent) else None
