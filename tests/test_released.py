"""What a release gave for fixed seeds, and the names that it was reached by."""

import json

import gymnasium
import pytest
import seeded
from gymnasium.envs.registration import EnvSpec
from helpers import DATA

PINNED = json.loads((DATA / "seeded-v1.json").read_text())
CASES = dict(seeded.cases())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", PINNED)
def test_a_seed_gives_what_it_gave(name):
    assert seeded.digest(CASES[name]()) == PINNED[name]


def test_stored_gymnasium_specs_make_the_same_environments():
    single, vector = (DATA / "gymnasium-specs-v1.jsonl").read_text().splitlines()
    env = gymnasium.make(EnvSpec.from_json(single))
    env.reset(seed=0)
    assert env.unwrapped.record().seats.count("counter") == 4
    assert env.spec.to_json() == single
    envs = gymnasium.make_vec(EnvSpec.from_json(vector))
    assert envs.reset(seed=0)[0]["action_mask"].shape == (3, 52)
