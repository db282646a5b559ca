"""Reading records: time should grow with their number, and memory should not."""

import subprocess
import sys
import tempfile
from pathlib import Path

from lingerstone.agents.evaluation.results import measure
from lingerstone.envs.games.rules import make_rules
from lingerstone.envs.records.files import record_writer

READER = """
import itertools, resource, sys, time
import lingerstone
next(lingerstone.read_records(sys.argv[1]))
started = time.perf_counter()
count = sum(1 for _ in itertools.islice(lingerstone.read_records(sys.argv[1]), int(sys.argv[2])))
seconds = time.perf_counter() - started
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(f"{count:8,} records {seconds:6.1f} s {1e6 * seconds / count:5.0f} us each, {peak:.0f} MB")
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "games.jsonl")
        with record_writer(path) as write:
            measure("basic", "random", make_rules("linger_longer"), 25_000, 0, on_record=write)
        for count in (1000, 10_000, 100_000):
            subprocess.run([sys.executable, "-c", READER, path, str(count)], check=True)
