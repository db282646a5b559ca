"""A training run with either learner, from its config to its results.

Read `_Run.complete`, and then on down. The learning itself is in `learners/`.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from lingerstone.agents.neural.files import AGENT_FILE, AgentFile
from lingerstone.agents.neural.loaded import LoadedNetwork
from lingerstone.agents.neural.trained import agent_from, load_agent, with_answers
from lingerstone.envs.players.identity import identity_of
from lingerstone.envs.players.seating import require_a_turn
from lingerstone.evaluation.measure import measure
from lingerstone.evaluation.meetings import identities_of_names
from lingerstone.evaluation.results.evaluation import Result
from lingerstone.evaluation.results.report import training_report
from lingerstone.evaluation.results.stored import versions
from lingerstone.evaluation.results.training import Training, TrainingResults
from lingerstone.helpers import files, signals
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.locks import locked
from lingerstone.helpers.probes import Probe
from lingerstone.helpers.progress import OnProgress, ignore_progress
from lingerstone.helpers.signals import Stopped
from lingerstone.helpers.workers import cores
from lingerstone.reporting.board import Board
from lingerstone.reporting.progress import Meter, progress_meter

from . import run_folder
from .algorithms import LEARNERS
from .config import Config, check_agents, self_contained
from .distributed import DistributedLearner, dismiss_launched_workers, start_workers
from .init_agent import init_file
from .learners.group import WorkerGroup, WorkerLostError
from .learners.trial import check_learner
from .rendezvous import launched_world_size
from .run_folder import REPORT, RESULTS, SNAPSHOTS
from .torch_settings import explaining_memory, torch_settings
from .validating import Validator

__all__ = ["check_runnable", "train"]

SECONDS_BETWEEN_CHECKPOINTS = 20
MOST_TIME_SAVING = 0.03  # as a share of the run's; a large checkpoint is saved less often

# Called with the figures that go to TensorBoard, and the steps done.
Callback = Callable[[dict[str, float], int], object]


def check_runnable(config: Config, fresh: bool = True) -> None:
    """Refuse now what would otherwise fail minutes in, after a folder has been made.

    `fresh` says that the run has no checkpoint yet, and so will need its `init`.
    """
    launched = launched_world_size()
    if launched not in (1, config.workers):
        raise InputError(f"torchrun has started {launched} processes, so set workers={launched}")
    check_agents(config)
    if not LEARNERS[config.algorithm].self_play:
        require_a_turn(config.resolved_rules, None)
    with torch_settings(config.threads), explaining_memory():
        check_learner(config, init_file(config) if fresh else None)


def train(
    folder: Path,
    config: Config,
    quiet: bool = False,
    callback: Callback | None = None,
    on_progress: OnProgress = ignore_progress,
    probes: tuple[Probe, ...] = (),
) -> TrainingResults:
    """Finish the run in this folder, from its checkpoint if it has one, and return its results.

    Args:
        folder: One that `run_folder.create_run` has made.
        config: The folder's own config, with the objects that its names stand for.
        quiet: Show no progress.
        callback: Gets all that is logged.
        on_progress: Gets the share of the steps that is done.
        probes: Those that any other worker which the run starts must answer as this one does.
    """
    try:
        with signals.stoppable(), locked(folder), torch_settings(config.threads):
            run_folder.remove_half_written_files(folder)
            run_folder.reopen_if_extended(folder, config)
            if run_folder.is_finished(folder):
                dismiss_launched_workers()
            else:
                with explaining_memory():
                    _Run(folder, config, callback, on_progress).complete(quiet, probes)
            return TrainingResults.read(folder / RESULTS)
    except Stopped as stop:
        stop.folder = folder
        raise
    except WorkerLostError as error:
        resume = f"lingerstone train --resume {files.shell_word(folder)}"
        error.args = (f"{error}. The checkpoint is sound; continue with {resume}",)
        raise


class _Run:
    """A run that has work left. With several workers, only the first has one of these."""

    def __init__(
        self, folder: Path, config: Config, callback: Callback | None, on_progress: OnProgress
    ) -> None:
        self._folder = folder
        self._callback = callback
        self._on_progress = on_progress
        self._progress, self._saved_arrays = run_folder.load_checkpoint(folder, config)
        self._config = self_contained(config, with_init=not self._saved_arrays)
        self._rules = config.resolved_rules
        # The other workers are idle during a measurement, so it may have their cores.
        self._measuring_threads = min(config.threads * config.workers, cores())
        self._validator = Validator(self._config, self._measuring_threads, self._progress.curve)
        self._progress.curve = list(map(self._validator.upgraded, self._progress.curve))
        self._board = Board(folder, self._steps)
        self._checkpoint_due = time.monotonic()
        self._is_consistent = True  # see `_indivisible`

    @property
    def _steps(self) -> int:
        return self._progress.iteration * self._config.steps_per_iteration

    def complete(self, quiet: bool, probes: tuple[Probe, ...]) -> None:
        """Train, save the agent, evaluate it, and write the report and the results."""
        with (
            progress_meter("Training", quiet) as meter,
            start_workers(self._config, probes) as group,
        ):
            self._start_learners(group)
            with self._saving_if_stopped():
                self._train(meter)
        self._save_final_agent()
        with progress_meter("Evaluating", quiet) as meter:
            evaluation = self._evaluate(meter)
        self._write_results(evaluation)

    # Training

    def _start_learners(self, group: WorkerGroup) -> None:
        init = None if self._saved_arrays else init_file(self._config)
        self._workers = DistributedLearner(group, self._config, init, self._saved_arrays)
        self._record_opponents(init)

    def _record_opponents(self, init: AgentFile | None) -> None:
        """Note whom the agent trains against, so that its results can say so.

        A run inherits the list of opponents of the agent that it starts from, and of any from
        `load_network` that its network or its loss holds.
        """
        progress = self._progress
        names = list(progress.trained_against)
        identities = list(progress.met)
        parts = self._workers.learner.model.networks.modules()
        built_on = [part.file for part in parts if isinstance(part, LoadedNetwork)]
        for file in built_on if init is None else [init, *built_on]:
            names += file.trained_against
            identities += file.met or identities_of_names(file.trained_against, self._rules)
        for lineup in self._workers.learner.pool:
            if lineup.weight > 0:
                for opponent in lineup.agents.values():
                    names.append(opponent.name)
                    identities += identity_of(opponent, self._rules).players
        progress.trained_against = list(dict.fromkeys(names))
        progress.met = list(dict.fromkeys(identities))

    def _train(self, meter: Meter) -> None:
        """Iterate to the end. The checkpoint then holds the last iteration."""
        self._save_checkpoint()
        self._validate_or_save_if_due()
        while self._progress.iteration < self._config.iterations:
            self._iterate()
            self._show_progress(meter)
            self._validate_or_save_if_due()

    def _iterate(self) -> None:
        progress = self._progress
        started = time.monotonic()
        with self._indivisible():
            metrics = self._workers.iterate(progress.iteration)
            seconds = time.monotonic() - started
            progress.iteration += 1
            progress.decisions += int(metrics["decisions"])
            progress.seconds += seconds
        metrics["decisions_per_second"] = metrics["decisions"] / seconds
        self._log({f"train/{name}": float(value) for name, value in metrics.items()})

    def _show_progress(self, meter: Meter) -> None:
        progress = self._progress
        remark = f"{self._steps / progress.seconds:,.0f} steps/s"
        if progress.curve:
            point, against = progress.curve[-1], self._validator.main_curve
            remark += f", wins {point.scores[against].mean:.1%}"
            if self._rules.is_match:
                remark += " of deals" if point.deal_win_rates else " of matches"
            remark += f" against {against}"
        share = progress.iteration / self._config.iterations
        meter(share, remark)
        self._on_progress(share)

    def _log(self, figures: dict[str, float]) -> None:
        self._board.log(figures, self._steps)
        if self._callback is not None:
            self._callback(figures, self._steps)

    # Validating and saving

    def _validate_or_save_if_due(self) -> None:
        progress = self._progress
        # A run that was resumed from just after a validation must not repeat it.
        has_point = bool(progress.curve) and progress.curve[-1].steps == self._steps
        is_last = progress.iteration == self._config.iterations
        is_overdue = time.monotonic() > self._checkpoint_due
        if self._validator.is_due(progress.iteration) and not has_point:
            self._validate()
            self._save_checkpoint()
        elif is_last or is_overdue:
            self._save_checkpoint()

    def _validate(self) -> None:
        """Add a point to the learning curves, and save the agent if it is the one to keep."""
        config = self._config
        progress = self._progress
        started = time.monotonic()
        learner = self._workers.learner
        file = self._agent_file(learner.model.weights(), self._steps)
        agent = agent_from("agent", file, network_class=config.network_class, device=learner.device)
        point = self._validator.validate(agent, self._steps, self._keep_workers_waiting)
        score = self._validator.score(point)

        saved = with_answers(file, config.network_class)
        if config.keep_snapshots:
            saved.write(self._folder / SNAPSHOTS / f"{self._steps}.safetensors")
        with self._indivisible():
            progress.curve.append(point)
            if score >= progress.best_score or config.validation.keep == "last":
                progress.best_score = score
                progress.best_steps = self._steps
                progress.best_weights = dict(file.weights)
                saved.write(self._folder / AGENT_FILE)
        figures = {f"win_rate/{name}": rate.mean for name, rate in point.win_rates.items()}
        for name, rate in (point.deal_win_rates or {}).items():
            figures[f"deal_win_rate/{name}"] = rate.mean
        self._log(figures)
        progress.seconds += time.monotonic() - started

    def _keep_workers_waiting(self, _share: float) -> None:
        with self._indivisible():
            self._workers.keep_waiting()

    def _save_checkpoint(self) -> None:
        started = time.monotonic()
        with self._indivisible():
            arrays = self._workers.save()
        with signals.deferred():
            run_folder.save_checkpoint(self._folder, self._config, arrays, self._progress)
        now = time.monotonic()
        pause = max(SECONDS_BETWEEN_CHECKPOINTS, (now - started) / MOST_TIME_SAVING)
        self._checkpoint_due = now + pause

    def _agent_file(self, weights: Mapping[str, np.ndarray], steps: int) -> AgentFile:
        config = self._config
        return AgentFile(
            rules=self._rules,
            weights=weights,
            temperature=config.network.temperature,
            network=config.network.users,
            trained_against=tuple(self._progress.trained_against),
            met=tuple(self._progress.met),
            provenance={"steps": steps, "config": config.to_dict(), "versions": versions()},
        )

    # Stopping

    @contextlib.contextmanager
    def _indivisible(self) -> Iterator[None]:
        """Marks work that leaves the learners or the progress half changed if it is cut short.

        A signal waits a little for such work to end. If it ends early all the same, nothing more
        may be saved or asked of the workers, and the last checkpoint stands.
        """
        with signals.deferred():
            self._is_consistent = False
            yield
            self._is_consistent = True

    @contextlib.contextmanager
    def _saving_if_stopped(self) -> Iterator[None]:
        """Save a checkpoint on Ctrl-C or SIGTERM, and dismiss the workers however training ends."""
        try:
            yield
        except Stopped:
            if self._is_consistent:
                with contextlib.suppress(WorkerLostError):
                    self._save_checkpoint()
            raise
        finally:
            if self._is_consistent:
                with contextlib.suppress(WorkerLostError):
                    self._workers.dismiss()

    # Finishing

    def _save_final_agent(self) -> None:
        """Write the weights that validation chose, or the last ones if there was no validation."""
        progress = self._progress
        if self._config.validation.times == 0:
            progress.best_steps = self._steps
            progress.best_weights = self._workers.learner.model.weights()
        file = self._agent_file(progress.best_weights, progress.best_steps)
        with_answers(file, self._config.network_class).write(self._folder / AGENT_FILE)

    def _evaluate(self, meter: Meter) -> list[Result]:
        """Measure the agent as users will load it, from its file."""
        config = self._config
        evaluation = config.evaluation
        agent = load_agent(
            self._folder / AGENT_FILE,
            "agent",
            seed=0,
            allowed=config.network_class,
            device=self._workers.learner.device,
        )
        results = []
        for number, name in enumerate(evaluation.against):
            meter(number / len(evaluation.against), f"against {name}")
            result = measure(
                agent,
                config.table(name),
                self._rules,
                evaluation.deals,
                evaluation.seed,
                threads=self._measuring_threads,
                on_progress=meter.part(number, len(evaluation.against)),
            )
            results.append(result)
        return results

    def _write_results(self, evaluation: list[Result]) -> None:
        config = self._config
        progress = self._progress
        was_chosen = config.validation.keep == "best" and config.validation.times > 0
        training = Training(
            steps=self._steps,
            decisions_learned=progress.decisions,
            seconds=round(progress.seconds, 1),
            device=self._workers.learner.device.type,
            kept_steps=progress.best_steps,
            chosen_against=tuple(self._validator.judges) if was_chosen else (),
            curve=tuple(progress.curve),
            trained_against=tuple(progress.trained_against),
        )
        results = TrainingResults(
            rules=self._rules,
            seed=config.evaluation.seed,
            results=tuple(evaluation),
            config=config.to_dict(),
            training=training,
        )
        run_name = self._folder.resolve().name
        report = training_report(results, run_name, run_folder.source_of(self._folder))
        files.replace(self._folder / REPORT, report)
        results.write(self._folder / RESULTS)  # last, since it marks the run as finished
