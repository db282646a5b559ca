"""The environments and the baselines give what they always gave for fixed seeds."""

import hashlib
import json

import gymnasium
import pettingzoo
import pinned_environments
import pytest
from helpers import DATA, GAMES, GYM_IDS

PINNED = json.loads((DATA / "seeded-v1.json").read_text())
CASES = dict(pinned_environments.cases())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", PINNED)
def test_a_seed_gives_what_it_gave(name):
    assert pinned_environments.digest(CASES[name]()) == PINNED[name]


EXPECTED = DATA / "expected-v1.json"
TRACED = {
    "linger_longer": {"players": 7, "reshuffle": True, "dealer": "high_card", "deals": 2},
    "rolling_stone": {"scoring": "penalty", "target": 12, "dealer": "first_jack"},
}


def trace(game, face):
    """A digest of each seeded episode's observations and rewards."""
    digests = []
    for seed, options in enumerate([{}, {}, TRACED[game]]):
        digest = hashlib.sha256()
        if face == "aec":
            env = pettingzoo.make("aec", f"lingerstone/{game}-v0", **options)
            env.reset(seed=seed)
            outcome = env.last()
        else:
            env = gymnasium.make(GYM_IDS[game], **options)
            outcome = env.reset(seed=seed)[0], 0.0, False, False
        for turn in range(10**6):
            seen, reward, terminated, truncated = outcome[:4]
            digest.update(b"".join(map(bytes, seen.values())) + repr(outcome[1:4]).encode())
            if terminated or truncated:
                break
            legal = seen["action_mask"].nonzero()[0]
            outcome = env.step(legal[turn % len(legal)]) or env.last()
        digests.append(f"{turn} turns, reward {reward}, {digest.hexdigest()[:16]}")
    return digests


@pytest.mark.parametrize("face", ["aec", "gymnasium"])
@pytest.mark.parametrize("game", GAMES)
def test_an_environment_id_keeps_its_seeded_behaviour(game, face):
    assert trace(game, face) == json.loads(EXPECTED.read_text())[f"{game} {face}"]
