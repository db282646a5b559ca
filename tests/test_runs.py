"""A run's life: its objects, its validation, its length, and what a kill leaves of it."""

import os
import pickle
import shutil
import signal
import sys
from pathlib import Path

import cloudpickle
import networks
import numpy as np
import pytest
from helpers import TINY_RUN, stored

import lingerstone
from lingerstone import InputError
from lingerstone.reporting.progress import Meter
from lingerstone.training import run, run_folder, validating
from lingerstone.training.config import load_config, self_contained
from lingerstone.training.objects import Objects

pytestmark = pytest.mark.usefixtures("reports_without_curves")

SMALL = TINY_RUN | {"steps": 1024, "evaluation.against": "random", "device": "cpu"}


def train(out="run", callback=None, **settings):
    return lingerstone.train(
        "linger4-selfplay", out, SMALL | settings, callback=callback, quiet=True
    )


def resume(folder="run", callback=None, **settings):
    return lingerstone.train(resume=folder, settings=settings, callback=callback, quiet=True)


def weights(folder):
    return stored(Path(folder, "agent.safetensors"))[0]


def stop_at(wanted):
    def callback(_figures, steps):
        if steps == wanted:
            signal.raise_signal(signal.SIGINT)

    return callback


def against(opponents):
    return {"opponents": opponents, "selfplay.opponent_share": 0.5}


class Lowest:
    def act_batch(self, views):
        return views.action_mask.argmax(axis=1)


def test_a_pickled_config_needs_neither_its_files_nor_its_notebook(trained_run, monkeypatch):
    class Local(Lowest):
        pass

    net = type("Net", (networks.Noisy,), {"__module__": "__main__"})
    for name, thing in {"Net": net, "Typed": type("Typed", (Lowest,), {})}.items():
        monkeypatch.setattr(sys.modules["__main__"], name, thing, raising=False)
    shutil.copytree(trained_run, "rival")
    objects = Objects()
    pool = {Lowest(): 1, Local: 1, "__main__:Typed": 1, ("rival", "basic", "rival"): 1}
    with_users_network = against(pool) | {"network.class": "__main__:Net"}
    pickles = []
    for settings in (with_users_network, {"init": "rival"}):
        named = objects.name_all_in(SMALL | settings)
        config = load_config("linger4-selfplay", named, objects=objects)
        pickles.append(cloudpickle.dumps(self_contained(config)))
    shutil.rmtree("rival")
    for name in ("Net", "Typed"):
        monkeypatch.delattr(sys.modules["__main__"], name)

    for config in map(pickle.loads, pickles):
        run.train(run_folder.create_run(None, config, "far"), config, quiet=True)
    assert list(run_folder.config_of(Path("runs/far-1")).opponents) == [
        "<Lowest>",
        "test_runs:Local",
        "__main__:Typed",
        "rival+basic+rival",
    ]
    met = stored("runs/far-1/agent.safetensors")[1]["trained_against"]
    assert met == ["Lowest", "test_runs:Local", "__main__:Typed", "rival", "basic"]
    assert stored("runs/far-2/agent.safetensors")[1]["trained_against"] == ["basic"]  # inherited


def test_a_run_against_an_object_resumes_when_it_is_given_again():
    with pytest.raises(KeyboardInterrupt):
        train(callback=stop_at(512), **against([Lowest()]))
    with pytest.raises(InputError, match="<Lowest> was an object in memory"):
        resume()
    assert resume(opponents=[Lowest()])["training"]["steps"] == 1024


def test_a_run_against_a_users_own_code_is_not_cleared_of_the_test_styles():
    class Disguised:
        def __init__(self):
            self.act = lingerstone.make_agent("gnat").act

    def verdict(name, opponent):
        trained = train(name, steps=1, **against([opponent]), **{"validation.times": 0})
        found = lingerstone.suite(trained, "linger_longer", deals=2, workers=1, quiet=True)
        return found["trained_on_test_styles"]

    assert verdict("disguised", Disguised()) is None
    assert verdict("plain", "basic") == []


def test_training_warns_of_a_width_beside_a_class():
    with pytest.warns(UserWarning, match="network.width has no effect") as warned:
        train(steps=1, **{"network.class": networks.Noisy})
    assert __file__ in [warning.filename for warning in warned]


@pytest.mark.parametrize("total", [1536, 4096])
def test_a_total_given_by_mistake_can_be_taken_back(total, cli):
    train()
    with pytest.raises(KeyboardInterrupt):
        resume(steps=4e9, callback=stop_at(1536))
    before = Path("run/config.yaml").read_text()
    for flags in ([], ["--dry-run"]):
        said = cli("train", "--resume", "run", "--set", "steps=1024", *flags, status=2).err
        assert "cannot fall below 1,536" in said
    assert Path("run/config.yaml").read_text() == before

    training = resume(steps=total)["training"]
    assert training["steps"] == training["kept_steps"] == training["curve"][-1]["steps"] == total
    assert Path("run/earlier/1024/agent.safetensors").exists()


def test_a_setting_that_may_not_change_on_resuming_is_named_in_full(trained_run):
    with pytest.raises(InputError, match=r"\(ppo\.learning_rate\); only steps"):
        run_folder.config_of(trained_run, {"ppo.learning_rate": 0.0123})


@pytest.fixture
def validation_deals(monkeypatch):
    """The deals of each measurement that validation makes, and their purposes."""
    calls, measure = [], validating.measure

    def counting(agent, table, rules, deals, seed, purpose, **rest):
        calls.append((deals, purpose))
        return measure(agent, table, rules, deals, seed, purpose=purpose, **rest)

    monkeypatch.setattr(validating, "measure", counting)
    return calls


def test_a_large_pool_shares_the_deals_of_validation(validation_deals):
    pool = [Lowest() for _ in range(20)]
    found = train(steps=1, **against(pool), **{"validation.deals": 100})
    curve = found["training"]["curve"]
    assert [list(point["win_rates"]) for point in curve] == [["random", "pool of 20"]] * 2
    baseline, *tables = validation_deals[:21]
    assert len(validation_deals) == 2 * 21 and baseline[0] == 100
    assert sum(deals for deals, _ in tables) == 100
    assert len({purpose for _, purpose in tables}) == 20  # no two tables play the same deals


def test_deals_are_shared_by_weight_and_never_singly():
    assert validating.shared_deals(100, [3, 1, 1]) == [60, 20, 20]
    scarce = validating.shared_deals(11, [1] * 200)
    assert sum(scarce) == 10 and set(scarce) == {0, 2}
    assert all(2 in scarce[start : start + 40] for start in range(0, 200, 40))


def test_a_checkpoint_with_a_curve_for_each_table_of_a_large_pool_resumes(monkeypatch):
    pool = [Lowest() for _ in range(9)]
    with monkeypatch.context() as as_released, pytest.raises(KeyboardInterrupt):
        as_released.setattr(validating, "MAX_SEPARATE_TABLES", 1000)
        train(callback=stop_at(512), **against(pool))
    first = stored("run/checkpoint.safetensors")[1]["progress"]["curve"][0]["win_rates"]
    curve = resume(opponents=pool)["training"]["curve"]
    assert [list(point["win_rates"]) for point in curve] == [["random", "pool of 9"]] * 3
    assert curve[0]["win_rates"]["pool of 9"] == pytest.approx(first["<Lowest>"])


def test_validation_can_be_turned_off(validation_deals):
    unvalidated = train(**{"validation.times": 0, "validation.keep": "best"})
    training = unvalidated["training"]
    assert not validation_deals and training["curve"] == training["chosen_against"] == []
    assert training["kept_steps"] == 1024 and "random" in Path("run/report.html").read_text()
    np.testing.assert_equal(weights(unvalidated), weights(train("validated")))
    assert stored("run/checkpoint.safetensors")[1]["progress"]["iteration"] == 2
    assert resume(steps=1536)["training"]["kept_steps"] == 1536


def test_no_progress_line_goes_back_under_the_same_title(monkeypatch):
    shown, show = {}, Meter.__call__

    def watching(meter, share, *remark):
        show(meter, share, *remark)
        shown.setdefault(meter.title, []).append(share)

    monkeypatch.setattr(Meter, "__call__", watching)
    train(**{"evaluation.against": ["random", "basic"]})
    assert list(shown) == ["Training", "Evaluating"]
    lingerstone.exploit("basic", "linger_longer", 10**4, 4, method="rollout", quiet=True)
    assert len(shown) > 3 and all(shares == sorted(shares) for shares in shown.values())


def folders_that_a_kill_could_leave(work, monkeypatch):
    """Copies of `run` from each moment when `work` has a file half written, or removes one."""
    copies = []

    def copying_first(call):
        def instead(target, *rest, **keywords):
            if Path("run").exists() and not str(target).endswith(".partial"):
                copies.append(shutil.copytree("run", f"killed-{len(copies)}"))
            return call(target, *rest, **keywords)

        return instead

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copying_first(os.fsync))
        patch.setattr(os, "unlink", copying_first(os.unlink))
        work()
    return list(map(Path, copies))


def test_whatever_a_kill_leaves_can_be_resumed_or_started_again(monkeypatch):
    once = {"validation.times": 1}
    killed = folders_that_a_kill_could_leave(lambda: train(**once), monkeypatch)
    assert not (killed[0] / "config.yaml").exists() and len(killed) >= 8
    for folder in killed:
        assert list(folder.glob(".*.partial"))
        if (folder / "config.yaml").exists():
            resume(folder)
        else:
            train(folder, **once)
        np.testing.assert_equal(weights(folder), weights("run"))
        assert not list(folder.rglob("*.partial"))


def test_a_kill_loses_nothing_while_a_finished_run_is_made_longer(monkeypatch):
    train(**{"validation.times": 0})
    earlier = Path("run/results.json").read_bytes()
    killed = folders_that_a_kill_could_leave(lambda: resume(steps=1536), monkeypatch)
    assert len(killed) >= 8
    for folder in killed:
        resume(folder, steps=1536)
        np.testing.assert_equal(weights(folder), weights("run"))
        assert (folder / "earlier/1024/results.json").read_bytes() == earlier
        assert not list(folder.rglob("*.partial"))
