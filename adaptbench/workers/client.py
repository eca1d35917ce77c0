"""Measuring in worker processes, each of which is reused until a benchmark breaks or changes it."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from adaptbench.engine.progress import Listener
from adaptbench.errors import UsageError
from adaptbench.workers.limits import FORKED_START_LIMIT, Limit, import_limit, measuring_limit
from adaptbench.workers.messages import Attempt, Gpu, Inventory, Item, RaceRound, Request
from adaptbench.workers.process import Process, WorkerLostError


class WorkerClient:
    """A `Measurer` whose workers have these variables and this folder, and whose prints go to `write`.

    The process that imports the benchmarks is the template that workers are forked from. Where that cannot
    work, it is the worker itself, and the next worker imports them again.
    """

    def __init__(
        self,
        request: Request,
        write: Callable[[str], None],
        variables: Mapping[str, str] | None = None,
        stop: threading.Event | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.start_secs = self.import_secs = 0.0
        self.why_not_forked: str | None = None
        self._request, self._write, self._cwd = request, write, cwd
        self._variables, self._stop = variables or {}, stop or threading.Event()
        self._template: Process | None = None
        self._template_is_ready = False
        self._fork_failure: str | None = None
        self._worker: Process | None = None
        self._prepared: set[str] = set()  # the devices that the present worker is ready for
        self._latest: str | None = None  # the specialization that it ran last

    def load(self) -> Inventory:
        return Inventory.decode(self._import())

    def survey(self) -> list[Gpu]:
        try:
            answer = self._set_up("survey", import_limit(self._request.settings))
        except WorkerLostError as lost:
            raise _refusal("Cannot ask the driver for its GPUs.", lost) from None
        if "refusal" in answer:
            raise UsageError(answer["refusal"])
        return list(answer["gpus"])

    def prepare(self, item: Item) -> None:
        """Start a worker and open the item's device ahead of an attempt, which will report any error."""
        try:
            self._prepare(item)
        except WorkerLostError:
            self.restart()

    def attempt(
        self, item: Item, listener: Listener, round_number: int = 0, most_reference_secs: float | None = None
    ) -> Attempt:
        return self._measure(item, listener, ("attempt", item.name, round_number, most_reference_secs))

    def race(self, item: Item, listener: Listener, round: RaceRound) -> Attempt:
        return self._measure(item, listener, ("race", item.name, item.shape, round))

    def compile(self, secs: float) -> None:
        try:
            if self._worker is not None:
                self._worker.ask(("compile", secs), import_limit(self._request.settings))
        except WorkerLostError:
            self.restart()

    def _measure(self, item: Item, listener: Listener, order: object) -> Attempt:
        if item.settings.isolate and self._latest not in (None, item.name):
            self.restart()
        try:
            self._prepare(item)
            assert self._worker is not None
            self._latest = item.name
            attempt = Attempt(**self._worker.ask(order, measuring_limit(item.settings), listener))
        except WorkerLostError as lost:
            attempt = Attempt(error=str(lost), traceback=lost.traceback, needs_restart=True)
        if attempt.needs_restart or attempt.worn:
            self.restart()
        return attempt

    def restart(self) -> None:
        worker, self._worker = self._worker, None
        self._prepared.clear()
        self._latest = None
        if worker is not None:
            worker.close()

    def close(self) -> None:
        try:
            self.restart()
        finally:
            template, self._template = self._template, None
            if template is not None:
                template.close()

    def _prepare(self, item: Item) -> None:
        if item.device not in self._prepared:
            # After a refusal, the attempt will meet the same error and report it.
            self._set_up(("prepare", item.device), import_limit(item.settings))
            self._prepared.add(item.device)

    def _import(self) -> dict[str, Any]:
        self.close()
        started = time.monotonic()
        try:
            self._template, self._template_is_ready = Process(self._write, self._stop), False
            self._template.spawn(self._variables, self._cwd)
        except OSError as error:
            raise UsageError(f"Cannot start a worker process: {error}.") from None
        try:
            described = self._template.ask(self._request, import_limit(self._request.settings))
        except WorkerLostError as lost:
            raise _refusal("Cannot import the benchmarks.", lost) from None
        if "refusal" in described:
            raise UsageError(described["refusal"])
        # Later workers take the same built-in suite, whatever has become of the GPU.
        self._request = replace(self._request, paths=list(map(Path, described["paths"])))
        self.start_secs = self.import_secs = time.monotonic() - started
        return described

    def _set_up(self, order: object, limit: Limit) -> dict[str, Any]:
        """An order that runs no benchmark. If a forked worker fails at it, a plain one has the last word."""
        worker = self._worker or self._start()
        started = time.monotonic()
        try:
            if self.why_not_forked is not None:
                return worker.ask(order, limit)
            try:
                answer = worker.ask(order, FORKED_START_LIMIT)
            except WorkerLostError as lost:
                answer = {"refusal": str(lost)}
        finally:
            self.start_secs += time.monotonic() - started
        if "refusal" not in answer:
            return answer
        self._fork_failure = f"a forked worker failed: {answer['refusal']}"
        self.restart()
        return self._set_up(order, limit)

    def _start(self) -> Process:
        if self._template is None:
            self._import()
        try:
            self.why_not_forked = self._fork_failure or self._fork()
        except (WorkerLostError, OSError) as error:
            self.why_not_forked = self._fork_failure = f"the template failed: {error}"
            self._import()
        if self.why_not_forked is not None:
            self._worker, self._template = self._template, None
            self.start_secs = self.import_secs
        assert self._worker is not None
        return self._worker

    def _fork(self) -> str | None:
        """Fork a worker, or say what stands in the way."""
        assert self._template is not None
        if not self._template_is_ready:
            if obstacle := self._template.ask("be a template", FORKED_START_LIMIT)["obstacle"]:
                return str(obstacle)
            self._template_is_ready = True
        started = time.monotonic()
        self._worker = Process(self._write, self._stop)
        self._worker.fork(self._template)
        self.start_secs = time.monotonic() - started
        return None


def _refusal(failure: str, lost: WorkerLostError) -> UsageError:
    return UsageError(f"{failure} {lost}\n{lost.traceback or ''}".strip())
