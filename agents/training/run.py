"""A training run from its config to its results, with either learner."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from lingerstone.agents.evaluation.results import (
    document,
    measure,
    read_document,
    seat_agents,
    versions,
    write_document,
)
from lingerstone.agents.neural.trained import TrainedAgent, load_agent, load_weights, weights_of
from lingerstone.agents.reporting.progress import progress_bar
from lingerstone.agents.reporting.report import training_report
from lingerstone.agents.specs import AGENT_FILE
from lingerstone.envs.batched.seating import require_a_turn
from lingerstone.envs.core.agents import name_of
from lingerstone.helpers import files

from . import run_folder
from .config import Config
from .learners.learner import Learner, choose_device
from .learners.selfplay import SelfPlayLearner
from .run_folder import REPORT, RESULTS, Progress

SECONDS_BETWEEN_CHECKPOINTS = 20


class Stopped(KeyboardInterrupt):
    """A signal stopped the run, and it has saved."""

    def __init__(self, folder: Path, signal_number: int) -> None:
        super().__init__(folder, signal_number)
        self.folder, self.signal_number = folder, signal_number


def check_runnable(config: Config) -> None:
    """Refuse now what would otherwise fail minutes in, after a folder has been made."""
    choose_device(config.device)
    for spec in (*config.opponents, *config.evaluation.against):
        seat_agents(spec, "random", config.resolved_rules, config.seed)
    if config.algorithm == "maskable_ppo":
        require_a_turn(config.resolved_rules, None)


def train(folder: Path, quiet: bool = False) -> dict[str, Any]:
    """Run the folder's config from its checkpoint, if any, and return its results."""
    config = run_folder.config_of(folder)
    with run_folder.locked(folder), torch_settings(config.threads):
        if not run_folder.is_finished(folder):
            _Run(folder, config).complete(quiet)
        results = read_document(folder / RESULTS)
    run_folder.require_unedited(folder, config, results["config"])
    return results


def make_learner(config: Config) -> Learner:
    if config.algorithm == "selfplay":
        return SelfPlayLearner(config)
    from .learners.maskable_ppo import MaskablePpoLearner  # importing SB3 takes seconds

    return MaskablePpoLearner(config)


class _Run:
    def __init__(self, folder: Path, config: Config) -> None:
        self.folder, self.config = folder, config
        self.learner = make_learner(config)
        self.progress: Progress = run_folder.load_checkpoint(folder, self.learner)
        self.steps_per_iteration = config.ppo.games * config.ppo.rollout
        met = [name_of(opponent) for opponent in self.learner.opponents]
        self.agent = TrainedAgent(
            "agent", config.resolved_rules, self.learner.policy, config.network.temperature, met
        )
        self.judges = config.opponents or ("basic",)

    @property
    def steps(self) -> int:
        return self.progress.iteration * self.steps_per_iteration

    def complete(self, quiet: bool) -> None:
        # purge_step hides what a killed run logged after its last checkpoint.
        with SummaryWriter(
            str(self.folder), purge_step=self.steps + 1 if self.steps else None
        ) as board:
            self._train(board, quiet)
        results = self._evaluate()
        files.replace(self.folder / REPORT, training_report(results))
        write_document(self.folder / RESULTS, results)  # last: it marks the end

    def _train(self, board: SummaryWriter, quiet: bool) -> None:
        progress, iterations, times = (
            self.progress,
            self.config.iterations,
            self.config.validation.times,
        )
        total, saved_at = iterations * self.steps_per_iteration, time.monotonic()
        with _deferred_signals() as signals, progress_bar(total, quiet) as show:
            if not progress.curve:
                self._validate(board)
            while progress.iteration < iterations and not signals:
                started = time.monotonic()
                metrics = self.learner.iterate(progress.iteration)
                took = time.monotonic() - started
                progress.iteration += 1
                progress.decisions += int(metrics["decisions"])
                for name, value in (
                    metrics | {"decisions_per_second": metrics["decisions"] / took}
                ).items():
                    board.add_scalar(f"train/{name}", value, self.steps)
                validating = progress.iteration * times % iterations < times
                if validating:
                    self._validate(board)
                progress.seconds += time.monotonic() - started
                if validating or time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS:
                    run_folder.save_checkpoint(self.folder, self.learner, progress)
                    saved_at = time.monotonic()
                rate = progress.curve[-1]["win_rates"][self.judges[0]]["mean"]
                show(
                    self.steps,
                    self.steps / progress.seconds,
                    f"wins {rate:.1%} against {self.judges[0]}",
                )
            if signals:
                run_folder.save_checkpoint(self.folder, self.learner, progress)
                raise Stopped(self.folder, signals[0])

    def _validate(self, board: SummaryWriter) -> None:
        """Add a point to the learning curves, and save the agent if it is the one to keep."""
        config, progress = self.config, self.progress
        rates = {
            spec: measure(
                self.agent,
                spec,
                config.resolved_rules,
                config.validation.deals,
                config.seed,
                "validation",
            )[0].win_rate
            for spec in dict.fromkeys((*config.evaluation.against, *self.judges))
        }
        progress.curve.append(
            {"steps": self.steps, "win_rates": {s: rate._asdict() for s, rate in rates.items()}}
        )
        for spec, rate in rates.items():
            board.add_scalar(f"win_rate/{spec}", rate.mean, self.steps)
        # Only the judges choose, so that the other baselines remain opponents it has not met.
        score = sum(rates[spec].mean for spec in self.judges) / len(self.judges)
        if score >= progress.best_score or config.validation.keep == "last":
            progress.best_score, progress.best_steps = score, self.steps
            progress.best_weights = weights_of(self.learner.policy)
            self._save_agent()

    def _save_agent(self) -> None:
        provenance = {
            "steps": self.progress.best_steps,
            "config": self.config.to_dict(),
            "versions": versions(),
        }
        self.agent.save(self.folder / AGENT_FILE, provenance)

    def _evaluate(self) -> dict[str, Any]:
        config, progress, evaluation = self.config, self.progress, self.config.evaluation
        load_weights(self.learner.policy, progress.best_weights)
        self._save_agent()
        agent = load_agent(self.folder / AGENT_FILE, "agent", 0)  # measure what users will load
        results = [
            measure(agent, spec, config.resolved_rules, evaluation.deals, evaluation.seed)[
                0
            ].to_dict()
            for spec in evaluation.against
        ]
        training = {
            "steps": self.steps,
            "decisions_learned": progress.decisions,
            "seconds": round(progress.seconds, 1),
            "device": self.learner.device.type,
            "kept_steps": progress.best_steps,
            "chosen_against": list(self.judges) if config.validation.keep == "best" else [],
            "curve": progress.curve,
        }
        return document(
            "run",
            config.resolved_rules,
            evaluation.seed,
            results=results,
            config=config.to_dict(),
            training=training,
        )


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM so that an iteration can finish. A second Ctrl-C stops at once."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    numbers = (
        (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # tiny probabilities and moments are otherwise very slow
    validating = torch.distributions.Distribution._validate_args  # noqa: SLF001
    torch.distributions.Distribution.set_default_validate_args(False)  # SB3 builds two a step
    try:
        yield
    finally:
        torch.distributions.Distribution.set_default_validate_args(validating)
        torch.set_num_threads(before)
        torch.set_flush_denormal(False)
