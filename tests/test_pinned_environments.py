"""The environments and the baselines give what they always gave for fixed seeds."""

import json
import shutil

import gymnasium
import pinned_environments
import pytest
from gymnasium.envs.registration import EnvSpec
from helpers import DATA, child_environment, copy_sources, python

PINNED = json.loads((DATA / "seeded-v1.json").read_text())
CASES = dict(pinned_environments.cases())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", PINNED)
def test_a_seed_gives_what_it_gave(name):
    assert pinned_environments.digest(CASES[name]()) == PINNED[name]


def test_stored_gymnasium_specs_make_the_same_environments():
    single, vector = (DATA / "gymnasium-specs-v1.jsonl").read_text().splitlines()
    env = gymnasium.make(EnvSpec.from_json(single))
    env.reset(seed=0)
    assert env.unwrapped.record().seats.count("counter") == 4
    assert env.spec.to_json() == single
    envs = gymnasium.make_vec(EnvSpec.from_json(vector))
    assert envs.reset(seed=0)[0]["action_mask"].shape == (3, 52)


@pytest.mark.program
def test_a_released_checkpoint_resumes_after_the_state_gains_a_field(cli, tmp_path):
    state = copy_sources(tmp_path / "source") / "envs/engine/state.py"
    field = '        ("legal", "i8"),'
    state.write_text(state.read_text().replace(field, f'        ("new", "i8", 3),\n{field}'))
    environment = child_environment(PYTHONPATH=str(tmp_path / "source"))
    names = "from lingerstone.envs.engine.state import STATE; print(STATE.names)"
    assert "'new'" in python("-c", names, env=environment)

    for name in ("changed", "unchanged"):
        shutil.copytree(DATA / "selfplay-v1", name)
    resume = "train", "--json", "--resume"
    changed = json.loads(python("-m", "lingerstone", *resume, "changed", env=environment))
    unchanged = json.loads(cli(*resume, "unchanged").out)
    assert changed["results"] == unchanged["results"]
    assert changed["training"]["curve"] == unchanged["training"]["curve"]
