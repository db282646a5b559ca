"""Reading records, one by one and as arrays. Time should grow with their number, and memory not."""

import subprocess
import sys
import tempfile
from pathlib import Path

from .timing import GAMES

READER = """
import resource, sys, time
import lingerstone
path, how = sys.argv[1:]
def rows():
    if how == "read_arrays":
        return (len(lot["action"]) for lot in lingerstone.read_arrays(path))
    return (len(record.arrays().action) for record in lingerstone.read_records(path))
next(rows())
started = time.perf_counter()
count = sum(rows())
rate = count / (time.perf_counter() - started)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(f"{path.rpartition('/')[2]:32}{how:14}{count:11,} rows {rate:11,.0f} a second {peak:5.0f} MB")
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for game in GAMES:
            for name in ("5000.jsonl", "50000.jsonl", "50000.parquet"):
                path = Path(folder, f"{game}-{name}")
                # Not in this process, since a child's peak memory starts from its parent's.
                collect = [sys.executable, "-m", "lingerstone", "collect", "basic", "--game", game]
                collect += ["--against", "random", "--episodes", Path(name).stem, "--out", path]
                subprocess.run(collect, check=True, capture_output=True)
                for how in ["read_arrays", *["read_records"] * (name == "5000.jsonl")]:
                    subprocess.run([sys.executable, "-c", READER, path, how], check=True)
