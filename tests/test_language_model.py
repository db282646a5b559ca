"""The example that seats a language model: what it asks, how it reads answers, and a real run."""

import json
import re
from pathlib import Path

import pytest
from helpers import ROOT, play_randomly, python, start

import lingerstone
from examples import language_model

MODEL = "google/flan-t5-small"  # the slow tests download it, which takes 300 MB
SMALLEST_SUITE = ["--players", "2", "--opponents", "basic", "--out", "suite"]


@pytest.mark.parametrize(
    "answer",
    [
        "7C. That keeps KS for later.",
        "**7C**, not KS",
        "KS can wait, so I play 7C.",
        "It is 7C!",
        "7C to keep KS for later.",
        "Don't play KS. Play 7C.",
        "I won\N{RIGHT SINGLE QUOTATION MARK}t play KS; 7C is best.",
        "KS? No. 7C.",
        "If I play KS, I lose. I choose 7C.",
        "KS, 7C and 2D are legal. I play 7C.",
        "Play 7C and not KS.",
    ],
)
def test_a_language_models_answer_is_the_card_that_it_chose(answer):
    assert language_model.card_in(answer) == "7C"


@pytest.mark.parametrize(
    "unclear",
    ["Either 7C or KS.", "Not KS.", "I could play KS or play 7C.", "KS, 7C", "I play 7C QD 9H."],
)
def test_an_unclear_answer_is_not_guessed_at(unclear):
    assert language_model.card_in(unclear) == unclear


class Recorder(language_model.Echo):
    def __init__(self, most_messages):
        self.most_messages = most_messages
        self.batches = []

    def has_room_for(self, conversation):
        return len(conversation) <= self.most_messages

    def reply(self, conversations):
        self.batches.append([list(messages) for messages in conversations])
        return super().reply(conversations)


@pytest.mark.parametrize("most_messages", [3, 999])
def test_the_model_is_asked_in_batches_about_conversations_that_fit_it(most_messages):
    model = Recorder(most_messages)
    agent = language_model.TextAgent(model)
    result = lingerstone.evaluate(agent, "linger_longer", deals=20, rules={"deals": 3})
    assert max(map(len, model.batches)) == language_model.LARGEST_BATCH and not result.illegal
    conversations = [one for batch in model.batches for one in batch]
    longest = max(map(len, conversations))
    assert longest == 3 if most_messages == 3 else longest > 9
    for first, *later in conversations:
        assert first["content"].startswith("You are player_")
        assert [one["role"] for one in later] == ["assistant", "user"] * (len(later) // 2)
        assert all(one["content"].startswith("Plays since you were") for one in later[1::2])


def test_the_stand_in_goes_through_a_suite_and_a_refusal_is_explained(capsys):
    language_model.main(SMALLEST_SUITE)
    assert json.loads(Path("suite/suite.json").read_text())["illegal"] == 0
    with pytest.raises(SystemExit):
        language_model.main(["--deals", "1"])
    assert "deals must be" in capsys.readouterr().err


@pytest.mark.program
def test_a_real_model_goes_through_a_suite_that_verifies(cli):
    printed = python(ROOT / "examples/language_model.py", "--model", MODEL, *SMALLEST_SUITE)
    results = json.loads(Path("suite/suite.json").read_text())
    assert results["agent"] == MODEL and results["illegal"] < 0.5
    assert re.search(rf"Illegal answers +{results['illegal']:.1%}", printed)
    assert "Verified" in cli("verify", "suite").out


@pytest.mark.program
def test_a_real_model_still_answers_when_one_deal_outgrows_its_context():
    model = language_model.HuggingFaceModel(MODEL)
    early, late = (play_randomly(start("rolling_stone").game, plays=n).view() for n in (0, 40))
    conversations = [[language_model.question(view, "current")] for view in (early, late)]
    assert list(map(model.has_room_for, conversations)) == [True, False]
    for view, answer in zip((early, late), model.reply(conversations), strict=True):
        assert answer in map(lingerstone.card_name, view.legal)
