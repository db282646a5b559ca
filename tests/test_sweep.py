"""Sweeps, on this machine and on a cluster."""

import contextlib
import json
import shutil
import threading
import time

import pytest
from helpers import TINY_RUN, dask_cluster, set_flags

pytestmark = pytest.mark.program

SWEEP = ["sweep", "--config", "linger4-selfplay", *set_flags(TINY_RUN), "--json"]


def test_a_sweep_skips_what_is_finished_resumes_what_is_broken_and_survives_a_failure(
    cli, tmp_path
):
    but_seeds = [*SWEEP, "--grid", "ppo.entropy=0,0.1", "--out", "sweep", "--workers", 1]
    flags = [*but_seeds, "--seeds", 2]
    first = json.loads(cli(*flags).out)
    assert [(point["label"], point["seeds"]) for point in first["points"]] == [
        ("ppo.entropy=0", [0, 1]),
        ("ppo.entropy=0.1", [0, 1]),
    ]
    assert (tmp_path / "sweep" / "sweep.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "sweep" / "sweep-curves.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "sweep" / "sweep.csv").read_text().splitlines()) == 1 + 2 * 4
    runs = sorted((tmp_path / "sweep").glob("ppo*"))
    curves = [json.loads((run / "results.json").read_text())["training"]["curve"] for run in runs]
    assert first["points"][0]["curve"][1]["win_rates"]["basic"]["by_seed"] == [
        curve[1]["win_rates"]["basic"]["mean"] for curve in curves[:2]
    ]
    rates = [
        json.loads((run / "results.json").read_text())["results"][0]["win_rate"]["mean"]
        for run in runs[:2]
    ]
    assert first["points"][0]["win_rates"]["random"]["by_seed"] == rates

    finished_at = (runs[2] / "results.json").stat().st_mtime_ns
    (runs[1] / "results.json").unlink()
    (runs[3] / "results.json").unlink()
    (runs[3] / "checkpoint.safetensors").write_bytes(b"damaged")
    second = json.loads(cli(*flags, status=1).out)
    assert list(second["failed"]) == [runs[3].name]
    assert second["points"][0] == first["points"][0] and second["points"][1]["seeds"] == [0]
    assert (runs[2] / "results.json").stat().st_mtime_ns == finished_at
    assert "another sweep" in cli(*but_seeds, "--seeds", 1, status=2).err
    assert "other settings" in cli(*flags, "--set", "ppo.gamma=0.5", status=2).err


def test_a_bad_grid_is_refused_before_any_run(cli, tmp_path):
    assert "from 2 to 7" in cli(*SWEEP, "--grid", "rules.players=4,9", status=2).err
    assert "repeated" in cli(*SWEEP, "--grid", "ppo.entropy=0.1,0.10", status=2).err
    assert "1,000 runs" in cli(*SWEEP, "--seeds", 1000, "--grid", "rules.players=4,5", status=2).err
    assert not list(tmp_path.iterdir())


def test_a_cluster_that_loses_a_worker_gives_the_same_results(cli, tmp_path, trained_run):
    shutil.copy(trained_run / "agent.safetensors", "rival.safetensors")  # out of the workers' sight
    flags = [*SWEEP, "--seeds", 3, "--set", "evaluation.against=[basic, rival.safetensors]"]
    contest = ["tournament", "basic", "rival.safetensors", "--deals", 10, "--json"]
    with dask_cluster(tmp_path, ["first", "second"]) as (address, workers):

        def kill_in_mid_run():
            while workers["first"].poll() is None:
                with contextlib.suppress(OSError):
                    if any((tmp_path / "first").glob("*/*/config.yaml")):
                        workers["first"].kill()
                time.sleep(0.01)

        threading.Thread(target=kill_in_mid_run, daemon=True).start()
        remote = cli(*flags, "--out", "remote", "--scheduler", address).out
        assert workers["first"].poll() == -9
        assert cli(*contest, "--scheduler", address).out == cli(*contest, "--workers", 1).out
    assert remote == cli(*flags, "--out", "local", "--workers", 1).out
    for run in (tmp_path / "local").glob("base*"):
        assert (run / "agent.safetensors").read_bytes() == (
            tmp_path / "remote" / run.name / "agent.safetensors"
        ).read_bytes()
