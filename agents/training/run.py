"""A training run from its config to its results, with either learner."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lingerstone.agents.evaluation.results import (
    document,
    measure,
    read_document,
    versions,
    write_document,
)
from lingerstone.agents.identity import identities_of, identities_of_names
from lingerstone.agents.neural.files import AGENT_FILE, AgentFile
from lingerstone.agents.neural.trained import agent_from, load_agent
from lingerstone.agents.reporting.board import Board
from lingerstone.agents.reporting.progress import progress_meter
from lingerstone.agents.reporting.report import training_report
from lingerstone.envs.batched.seating import require_a_turn
from lingerstone.envs.core.agents import name_of
from lingerstone.helpers import files, signals
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.locks import locked
from lingerstone.helpers.signals import Stopped
from lingerstone.helpers.workers import OnProgress, cores

from . import run_folder
from .config import Config, check_agents, init_file
from .crew import Crew, launched_workers, make_learner, send_launched_workers_home, team_for
from .learners.learner import choose_device
from .learners.models import make_model
from .learners.team import Team, WorkerLostError
from .run_folder import REPORT, RESULTS, SNAPSHOTS
from .torch_settings import explaining_memory, torch_settings

__all__ = ["check_runnable", "make_learner", "train"]

SECONDS_BETWEEN_CHECKPOINTS = 20
Callback = Callable[[dict[str, float], int], object]


def check_runnable(config: Config, fresh: bool = True) -> None:
    """Refuse now what would otherwise fail minutes in, after a folder has been made."""
    launched = launched_workers()[1]
    if launched not in (1, config.workers):
        raise InputError(f"torchrun has started {launched} processes, so set workers={launched}")
    check_agents(config)
    if config.algorithm == "maskable_ppo":
        require_a_turn(config.resolved_rules, None)
    with torch_settings(config.threads), explaining_memory():
        model = make_model(config, choose_device(config.device))
        model.weights()  # they must be such that a file can hold them
        model.blank(config.steps_per_iteration)
        if fresh and (init := init_file(config)):
            model.start_from(init)


def train(
    folder: Path,
    quiet: bool = False,
    callback: Callback | None = None,
    on_progress: OnProgress | None = None,
) -> dict[str, Any]:
    """Run the folder's config from its checkpoint, if any, and return its results."""
    config = run_folder.config_of(folder)
    try:
        with signals.stoppable(), locked(folder), torch_settings(config.threads):
            run_folder.reopen_if_extended(folder, config)
            if run_folder.is_finished(folder):
                send_launched_workers_home()
            else:
                with explaining_memory(), progress_meter("Training", quiet) as meter:
                    show = meter if on_progress is None else _steps_only(on_progress)
                    _Run(folder, config, show, callback).complete()
            return read_document(folder / RESULTS)
    except Stopped as stop:
        stop.folder = folder
        raise
    except WorkerLostError as error:
        resume = f"lingerstone train --resume {files.shell_word(folder)}"
        error.args = (f"{error}. The checkpoint is sound; continue with {resume}",)
        raise


def _steps_only(on_progress: OnProgress) -> Callable[..., None]:
    """The evaluation counts from 0 again, which a sweep's meter should not."""
    furthest = 0.0

    def show(share: float, _remark: str) -> None:
        nonlocal furthest
        on_progress(furthest := max(furthest, share))

    return show


class _Run:
    def __init__(
        self, folder: Path, config: Config, show: Callable[..., None], callback: Callback | None
    ) -> None:
        self.folder, self.config, self._show, self._callback = folder, config, show, callback
        self.progress, self._saved = run_folder.load_checkpoint(folder, config)
        self.judges = [spec for spec, weight in config.weights.items() if weight] or ["basic"]
        self._threads = min(config.threads * config.workers, cores())
        self._board = Board(folder, self.steps)

    @property
    def steps(self) -> int:
        return self.progress.iteration * self.config.steps_per_iteration

    def complete(self) -> None:
        with team_for(self.config) as team:
            self._set_up(team)
            try:
                self._train()
            except Stopped:
                if self._in_step:  # else the last checkpoint stands
                    with contextlib.suppress(WorkerLostError):
                        self._save_checkpoint()
                raise
            finally:
                if self._in_step:
                    with contextlib.suppress(WorkerLostError):
                        self._crew.dismiss()
        results = self._evaluate()
        named = self.folder.resolve().name, run_folder.source_of(self.folder)
        files.replace(self.folder / REPORT, training_report(results, *named))
        write_document(self.folder / RESULTS, results)  # last: it marks the end

    def _set_up(self, team: Team) -> None:
        progress, rules = self.progress, self.config.resolved_rules
        init = None if self._saved else init_file(self.config)
        self._crew, self._in_step = Crew(team, self.config, init, self._saved), True
        if init:  # whom it has met, its heir has met
            progress.trained_against = list(init.trained_against)
            progress.met = list(init.met or identities_of_names(init.trained_against, rules))
        pool = [lineup for lineup in self._crew.learner.pool if lineup.weight]
        opponents = [agent for lineup in pool for agent in lineup.agents.values()]
        progress.trained_against = [
            *dict.fromkeys([*progress.trained_against, *map(name_of, opponents)])
        ]
        met = [identity for one in opponents for identity in identities_of(one, rules)]
        progress.met = [*dict.fromkeys([*progress.met, *met])]

    @contextlib.contextmanager
    def _all_together(self) -> Any:
        """Work that leaves the learners in no state to be saved if it is cut short."""
        with signals.deferred():
            self._in_step = False
            yield
            self._in_step = True

    def _train(self) -> None:
        progress, config = self.progress, self.config
        self._save_checkpoint()
        while True:
            started, times = time.monotonic(), config.validation.times
            validated = progress.curve and progress.curve[-1]["steps"] == self.steps
            if progress.iteration * times % config.iterations < times and not validated:
                self._validate()
                progress.seconds += time.monotonic() - started
                self._save_checkpoint()
            elif time.monotonic() - self._saved_at > SECONDS_BETWEEN_CHECKPOINTS:
                self._save_checkpoint()
            if progress.iteration >= config.iterations:
                return
            self._iterate()

    def _iterate(self) -> None:
        progress, started = self.progress, time.monotonic()
        with self._all_together():
            metrics = self._crew.iterate(progress.iteration)
            took = time.monotonic() - started
            progress.iteration += 1
            progress.decisions += int(metrics["decisions"])
            progress.seconds += took
        metrics["decisions_per_second"] = metrics["decisions"] / took
        self._log({f"train/{name}": float(value) for name, value in metrics.items()})
        wins = f"wins {progress.curve[-1]['win_rates'][self.judges[0]]['mean']:.1%}"
        remark = f"{self.steps / progress.seconds:,.0f} steps/s, {wins} against {self.judges[0]}"
        self._show(progress.iteration / self.config.iterations, remark)

    def _log(self, figures: dict[str, float]) -> None:
        self._board.log(figures, self.steps)
        if self._callback:
            self._callback(figures, self.steps)

    def _save_checkpoint(self) -> None:
        with self._all_together():
            arrays = self._crew.save()
        with signals.deferred():
            run_folder.save_checkpoint(self.folder, self.config, arrays, self.progress)
        self._saved_at = time.monotonic()

    def _validate(self) -> None:
        """Add a point to the learning curves, and save the agent if it is the one to keep."""
        config, progress = self.config, self.progress
        file = self._agent_file(self._crew.learner.model.weights(), self.steps)
        agent, deals, rates = agent_from("agent", file), config.validation.deals, {}
        for spec in dict.fromkeys((*config.evaluation.against, *self.judges)):
            rates[spec] = measure(
                agent, spec, file.rules, deals, config.seed, "validation",
                threads=self._threads, on_progress=self._keep_waiting,
            ).win_rate  # fmt: skip
        # Only the judges choose, so that the other baselines remain opponents it has not met.
        weights = {spec: config.weights.get(spec, 1) for spec in self.judges}
        score = sum(rates[spec].mean * weights[spec] for spec in weights) / sum(weights.values())
        if config.keep_snapshots:
            file.write(self.folder / SNAPSHOTS / f"{self.steps}.safetensors")
        with self._all_together():
            win_rates = {spec: rate._asdict() for spec, rate in rates.items()}
            progress.curve.append({"steps": self.steps, "win_rates": win_rates})
            if score >= progress.best_score or config.validation.keep == "last":
                progress.best_score, progress.best_steps = score, self.steps
                progress.best_weights = dict(file.weights)
                file.write(self.folder / AGENT_FILE)
        self._log({f"win_rate/{spec}": rate.mean for spec, rate in rates.items()})

    def _keep_waiting(self, _share: float) -> None:
        with self._all_together():
            self._crew.keep_waiting()

    def _agent_file(self, weights: Any, steps: int) -> AgentFile:
        config, progress = self.config, self.progress
        provenance = {"steps": steps, "config": config.to_dict(), "versions": versions()}
        facts = tuple(progress.trained_against), tuple(progress.met), provenance
        network = config.network
        return AgentFile(config.resolved_rules, weights, network.temperature, network.users, *facts)

    def _evaluate(self) -> dict[str, Any]:
        config, progress, evaluation = self.config, self.progress, self.config.evaluation
        rules, path = config.resolved_rules, self.folder / AGENT_FILE
        self._agent_file(progress.best_weights, progress.best_steps).write(path)
        agent = load_agent(path, "agent", 0, allowed=config.network.name)  # what users will load
        results = []
        for number, spec in enumerate(evaluation.against):

            def show(share: float, done: int = number, spec: str = spec) -> None:
                self._show((done + share) / len(evaluation.against), f"evaluating against {spec}")

            result = measure(
                agent, spec, rules, evaluation.deals, evaluation.seed,
                threads=self._threads, on_progress=show,
            )  # fmt: skip
            results.append(result.to_dict())
        training = {
            "steps": self.steps,
            "decisions_learned": progress.decisions,
            "seconds": round(progress.seconds, 1),
            "device": self._crew.learner.device.type,
            "kept_steps": progress.best_steps,
            "chosen_against": self.judges if config.validation.keep == "best" else [],
            "curve": progress.curve,
        }
        content = {"results": results, "config": config.to_dict(), "training": training}
        return document("run", rules, evaluation.seed, **content)
