"""What a release gave for fixed seeds, and the names that it was reached by."""

import importlib
import json
import shutil

import gymnasium
import pytest
import seeded
from gymnasium.envs.registration import EnvSpec
from helpers import DATA, child_environment, copy_sources, python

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


def test_released_module_paths_import_with_their_classes():
    lines = (DATA / "modules-v1.txt").read_text().splitlines()
    for module, *classes in map(str.split, lines):
        imported = importlib.import_module(module)
        assert all(isinstance(getattr(imported, name), type) for name in classes), module
    assert len(lines) > 70
    program = """
import lingerstone
assert lingerstone.envs.errors.InputError is lingerstone.InputError
from lingerstone._api import evaluate
from lingerstone.envs.game import Game, View
from lingerstone.envs.records import Record
from lingerstone.envs.rules import make_rules
print(evaluate is lingerstone.evaluate, View is lingerstone.View, hasattr(lingerstone.envs, "no"))
"""
    assert python("-c", program).split() == ["True", "True", "False"]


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
