"""Jobs on a Dask cluster run the user's present code, and share out the GPUs."""

import os
import sys
import time
from pathlib import Path

import distributed
import pytest
from helpers import ROOT, dask_cluster

import lingerstone
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.runners import Runner
from lingerstone.helpers.workers import SLOT

pytestmark = pytest.mark.program

AGENT = """
class Mine:
    def act(self, view):
        return {choose}(view.legal)
"""


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with dask_cluster(folder, ["only"], ROOT / "tests", threads=2) as (address, _):
        yield address


def test_a_cluster_runs_an_edited_module_once_it_is_uploaded_and_nothing_until_then(
    scheduler, write_module
):
    def play(**where):
        agents = ["edited:Mine", "random"]
        return lingerstone.tournament(agents, "linger_longer", 20, quiet=True, **where)["results"]

    with distributed.Client(scheduler, set_as_default=False) as client:
        write_module("edited", AGENT.format(choose="min"))
        client.upload_file("edited.py", load=False)
        sys.path.insert(0, os.getcwd())  # ahead of the scheduler's copy, which is in this process
        old = play(workers=1)
        write_module("edited", AGENT.format(choose="max") + "# the second version\n")
        new = play(workers=1)
        assert new != old

        with pytest.raises(lingerstone.InputError, match="on the cluster, the agent edited:Mine"):
            play(scheduler=scheduler)
        assert play(scheduler=scheduler, assume_unchanged=True) == old

        client.upload_file("edited.py")
        Path("edited.py").write_text(AGENT.format(choose="max") + "# with another comment\n")
        assert play(scheduler=scheduler) == new
    del sys.modules["edited"]


def meet_the_other_job(folder, on_progress):
    """Wait until two jobs are running at once, and return this one's slot."""
    Path(folder, str(os.getpid())).touch()
    deadline = time.monotonic() + 100
    while len(os.listdir(folder)) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    return os.environ[SLOT]


def test_each_thread_of_a_dask_worker_has_a_slot_of_its_own(scheduler, tmp_path):
    jobs = dict.fromkeys(range(6), Job("meeting", meet_the_other_job, (tmp_path,)))
    assert set(Runner(scheduler=scheduler).map(jobs).values()) == {"0", "1"}
    assert len(os.listdir(tmp_path)) == 2  # the six jobs shared two processes
