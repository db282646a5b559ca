"""An agent that reads text and answers in text: `describe` of a series, and cards by name."""

import re

import gymnasium
import numpy as np
import pytest
from helpers import GYM_IDS, SEEDS, TINY_RUN, play_randomly, start, tables
from hypothesis import given, settings

import lingerstone
from lingerstone import AgentError, InputError, Views, card_name, evaluate, make_position

RULES = "You are player_"
SERIES = {"deals": 3, "max_plays": 30, "at_limit": "void"}
MATCHES = [("linger_longer", {"deals": 3}), ("rolling_stone", SERIES)]


def plays_told(text):
    tricks = " ".join(line for line in text.splitlines() if line.startswith("- "))
    return re.findall(r"(you|player_\d) ([2-9TJQKA][CDHS])\b", tricks)


def plays_seen(view):
    return [
        ("you" if event.seat == view.seat else f"player_{event.seat}", card_name(*event.cards))
        for event in view.history
        if event.kind == "play"
    ]


def deals_told(text):
    return [int(number) for number in re.findall(r"^Deal (\d+) was dealt", text, re.MULTILINE)]


def check_conversation(messages, view):
    """Together, a seat's new texts tell the rules, each deal and each play exactly once."""
    text = "\n".join(messages)
    assert messages[0].startswith(RULES) and text.count(RULES) == 1
    assert plays_told(text) == plays_seen(view) == plays_told(view.describe("all"))
    assert deals_told(text) == deals_told(view.describe("all"))
    assert deals_told(text)[-1] == view.deal + 1
    assert len(deals_told(text)) == sum(event.kind == "deal" for event in view.history)
    assert messages[-1].splitlines()[-1] == view.describe().splitlines()[-1]
    assert f"Your hand: {' '.join(map(card_name, view.hand)) or 'empty'}\n" in messages[-1]


def test_what_is_new_across_the_end_of_a_deal():
    game = make_position("linger_longer", ["AC 9S", "3C 7D"], "KD 2C", deals=2)
    assert game.view().describe("new") == game.view().describe("all")
    for card in ("AC", "3C", "9S", "7D", "2C", "KD"):
        game.play(card)
    view = game.view(0)
    ended, begun, position, turn = view.describe("new").split("\n\n")
    hand = " ".join(map(card_name, view.hand))
    assert ended.splitlines() == [
        "Plays since you were last asked, oldest first:",
        f"- ... you KD; you won the trick; you drew {card_name(game.deals[0].deck[6])}; "
        "player_1 dropped out; you won the deal",
    ]
    assert begun.startswith("Deal 2 was dealt by you. Trumps: ") and begun.endswith(f" {hand}.")
    assert position.splitlines() == [
        "Totals: you 1, player_1 -1",
        "Cards in the stock: 48",
        "Hand sizes: you 2, player_1 2",
        "This trick: no card yet",
        f"Your hand: {hand}",
    ]
    assert turn == "It is player_1's turn."
    assert view.describe("all").split("\n\n")[1].splitlines()[:2] == [
        "Deal 1 was dealt by player_1. Trumps: diamonds, named by 7D. You began it with AC 9S.",
        "- you AC, player_1 3C; you won the trick; you drew KD",
    ]


def test_an_unknown_choice_of_deals_is_refused():
    with pytest.raises(InputError, match="current"):
        start("rolling_stone").view().describe("last")


@settings(max_examples=40)
@given(tables(), SEEDS)
def test_in_pettingzoo_the_new_texts_add_up_to_the_whole(table, seed):
    env = start(table[0], seed, **table[1])
    messages = {agent: [] for agent in env.possible_agents}
    for _ in range(120):
        messages[env.agent_selection].append(env.view().describe("new"))
        env.step(env.view().legal[seed % len(env.view().legal)])
        if env.game.is_over:
            break
    for agent, own in messages.items():
        check_conversation([*own, env.view(agent).describe("new")], env.view(agent))


@pytest.mark.parametrize(("game", "rules"), MATCHES)
def test_in_gymnasium_each_episode_is_a_new_conversation(game, rules):
    env = gymnasium.make(GYM_IDS[game], **rules).unwrapped
    for seed in range(3):
        env.reset(seed=seed)
        messages, is_over = [env.view().describe("new")], False
        while not is_over:
            _, _, is_over, _, _ = env.step(env.view().legal[0])
            messages.append(env.view().describe("new"))
        check_conversation(messages, env.view())


@pytest.mark.parametrize("skip_forced", [False, True])
@pytest.mark.parametrize(("game", "rules"), MATCHES)
def test_in_a_batch_the_new_texts_add_up_to_the_whole(game, rules, skip_forced):
    batch = lingerstone.make_batch(game, 2, skip_forced=skip_forced, **rules)
    batch.reset()
    messages, episodes = [{}, {}], 0
    while episodes < 3:
        views = list(batch.views())
        for view, by_seat in zip(views, messages, strict=True):
            by_seat.setdefault(view.seat, []).append(view.describe("new"))
            check_conversation(by_seat[view.seat], view)
        for row in np.flatnonzero(batch.step([view.legal[0] for view in views]).terminated):
            messages[row] = {}
            episodes += 1


class Listener:
    """Checks its conversation at every turn."""

    def __init__(self):
        self.views = []

    def initial_memory(self, n):
        return [[] for _ in range(n)]

    def hear(self, view, messages):
        messages = [*messages, view.describe("new")]
        check_conversation(messages, view)
        self.views.append(view)
        return messages


class ListensInBatches(Listener):
    def act_batch(self, views, memory):
        cards = [card_name(view.legal[0]) if view.hand[0] % 3 else "Hmm." for view in views]
        return cards, list(map(self.hear, views, memory))


class ListensAlone(Listener):
    def act(self, view, memory):
        return view.legal[0], [self.hear(view, memory[0])]


@pytest.mark.parametrize("forget", [False, True])
@pytest.mark.parametrize("kind", [ListensInBatches, ListensAlone])
@pytest.mark.parametrize(("game", "rules"), MATCHES)
def test_in_a_measurement_the_new_texts_add_up_to_the_whole(game, rules, kind, forget):
    agent = kind()
    evaluate(agent, game, deals=2, rules=rules, forget=forget, illegal="random")
    late = [view for view in agent.views if view.deal == 2]
    assert late
    for view in late:
        assert deals_told(view.describe("all")) == ([3] if forget else [1, 2, 3])


def test_a_long_series_is_told_in_full_and_a_forgetful_view_tells_one_deal():
    game = start("rolling_stone", 3, deals=20, max_plays=150, at_limit="void").game
    view = play_randomly(game, plays=330).view()
    assert view.deal > 0 and len(plays_told(view.describe("all"))) == 330
    [alone] = Views.of(view, this_deal_only=True)
    assert plays_told(alone.describe("all")) == plays_seen(alone) != plays_seen(view)


class Answers:
    """Plays its last legal card, and writes it as `write` does."""

    name = "mine"

    def __init__(self, write=int, gather=list):
        self.write, self.gather = write, gather

    def act_batch(self, views):
        return self.gather([self.write(view.legal[-1]) for view in views])


def id_or_name(card):
    return np.int8(card) if card % 2 else card_name(card).lower()


def cards_played(agent, **options):
    records = []
    result = evaluate(agent, "rolling_stone", deals=4, on_record=records.append, **options)
    return [record.deals for record in records], result.illegal


@pytest.mark.parametrize(
    "agent",
    [
        Answers(card_name),
        Answers(card_name, np.array),
        Answers(id_or_name, tuple),
        Answers(id_or_name, lambda cards: np.array(cards, object)),
    ],
)
def test_names_play_the_same_cards_as_ids(agent):
    assert cards_played(agent) == cards_played(Answers())


@pytest.mark.parametrize("illegal", ["random", "forfeit"])
@pytest.mark.parametrize("unreadable", [None, "", "Hmm.", "7C or 8C", "7"])
def test_an_unreadable_answer_is_an_illegal_card(unreadable, illegal):
    def spoil(bad):
        return Answers(lambda card: id_or_name(card) if card % 3 else bad)

    deals, share = cards_played(spoil(unreadable), illegal=illegal)
    assert (deals, share) == cards_played(spoil(52), illegal=illegal) and 0 < share < 1
    with pytest.raises(AgentError, match=rf"in view \d of \d, {unreadable!r} is not a card"):
        cards_played(spoil(unreadable))


@pytest.mark.parametrize(
    "agent", [Answers(card_name, " ".join), Answers(card_name, lambda cards: [*cards, "AS"])]
)
def test_names_that_are_not_one_for_each_view_are_refused(agent):
    with pytest.raises(AgentError, match="one a game"):
        cards_played(agent, illegal="random")


def as_an_opponent(agent):
    batch = lingerstone.make_batch("rolling_stone", 4, opponents=agent)
    env = gymnasium.make(GYM_IDS["rolling_stone"], opponents=agent)
    step, (seen, _) = batch.reset(), env.reset(seed=0)
    for _ in range(4):
        step = batch.step(step.action_mask.argmax(axis=1))
        seen, *_ = env.step(seen["action_mask"].argmax())
    return step.observation, seen


def in_a_data_set(agent):
    path = lingerstone.collect(agent, "linger_longer", 4, f"{id(agent)}.jsonl", quiet=True)
    return path.read_text()


def in_a_lookahead(agent):
    return lingerstone.Lookahead(agent, samples=2).scores(start("linger_longer").view())


def in_training(agent):
    run = lingerstone.train("linger4", None, TINY_RUN | {"opponents": agent}, quiet=True)
    return lingerstone.make_agent(run.folder).scores(start("linger_longer").view())


@pytest.mark.parametrize(
    "seat",
    [
        as_an_opponent,
        in_a_data_set,
        pytest.param(in_a_lookahead, marks=pytest.mark.program),
        pytest.param(in_training, marks=pytest.mark.program),
    ],
)
def test_names_will_do_wherever_an_agent_sits(seat):
    by_name, by_id = Answers(id_or_name), Answers()
    np.testing.assert_equal(seat(by_name), seat(by_id))
