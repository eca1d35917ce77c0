"""Measuring in a worker process, which is reused until it breaks."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from adaptbench.engine.progress import Listener
from adaptbench.errors import UsageError
from adaptbench.runner.worker.limits import import_limit, measuring_limit
from adaptbench.runner.worker.messages import Attempt, Gpu, Inventory, Item, Request
from adaptbench.runner.worker.process import Process, WorkerLostError


class WorkerClient:
    """A `Measurer` whose workers have these environment variables, and whose prints go to `write`."""

    def __init__(
        self,
        request: Request,
        write: Callable[[str], None],
        variables: Mapping[str, str] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        self.start_secs = 0.0
        self._request, self._write = request, write
        self._variables, self._stop = variables or {}, stop or threading.Event()
        self._process: Process | None = None
        self._prepared: set[str] = set()  # the devices that the present worker is ready for

    def load(self) -> Inventory:
        return Inventory.decode(self._start()[1])

    def survey(self) -> list[Gpu]:
        return list(self._require("survey", "Cannot ask the driver for its GPUs.")["gpus"])

    def attempt(self, item: Item, listener: Listener) -> Attempt:
        process = self._process or self._start()[0]
        try:
            if item.device not in self._prepared:
                process.ask(("prepare", item.device), import_limit(item.settings))
                self._prepared.add(item.device)
            attempt = Attempt(**process.ask(("attempt", item.name), measuring_limit(item.settings), listener))
        except WorkerLostError as lost:
            attempt = Attempt(error=str(lost), traceback=lost.traceback, needs_restart=True)
        if attempt.needs_restart:
            self.close()
        return attempt

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.close()

    def _start(self) -> tuple[Process, dict[str, Any]]:
        started = time.monotonic()
        self._prepared.clear()
        try:
            self._process = Process(self._variables, self._write, self._stop)
        except OSError as error:
            raise UsageError(f"Cannot start a worker process: {error}.") from None
        described = self._require(self._request, "Cannot import the benchmarks.")
        # Later workers take the same built-in suite, whatever has become of the GPU.
        self._request = replace(self._request, paths=list(map(Path, described["paths"])))
        self.start_secs = time.monotonic() - started
        return self._process, described

    def _require(self, order: object, failure: str) -> dict[str, Any]:
        """An answer that the run cannot go on without."""
        assert self._process is not None
        try:
            answer = self._process.ask(order, import_limit(self._request.settings))
        except WorkerLostError as lost:
            raise UsageError(f"{failure} {lost}\n{lost.traceback or ''}".strip()) from None
        if "refusal" in answer:
            raise UsageError(answer["refusal"])
        return answer
