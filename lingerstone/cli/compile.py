"""The `compile` command."""

import click

from lingerstone._warm_up import fill_cache
from lingerstone.envs.engine import cache
from lingerstone.helpers.workers import MAX_WORKERS
from lingerstone.reporting.progress import progress_meter, tell

from .options import number_option


@click.command("compile")
@number_option("--workers", 1, MAX_WORKERS, None, "Processes; by default one a core.")
def compile_all(workers: int | None) -> None:
    """Compile the engine and every agent now, so that no later run waits for it.

    The code is for this kind of processor, and goes under NUMBA_CACHE_DIR if that is set.
    """
    with progress_meter("Filling the cache") as meter:
        fill_cache(workers, meter)
    tell(f"The code for the processor {cache.processor_name()} is in {cache.folder()}")
