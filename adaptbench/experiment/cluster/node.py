"""A run's one task on a Dask worker. It starts our own worker processes, and runs no users' code itself."""

import hashlib
import os
import pickle
import platform
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.config
import psutil
from distributed import get_client, get_worker, secede
from msgspec import structs

from adaptbench.errors import AdaptbenchError
from adaptbench.experiment.cluster.forwarding import Forwarder
from adaptbench.experiment.cluster.locks import gpu_lock_file, locked
from adaptbench.experiment.cluster.mailbox import Mailbox
from adaptbench.experiment.cluster.messages import Hello, Message, Order, release
from adaptbench.experiment.loop import run_experiment
from adaptbench.experiment.site import worker_for
from adaptbench.record.context import VARIABLES, cpu_name
from adaptbench.sources.inventory import needed_gpus, take_inventory
from adaptbench.sources.judging.worker import JudgingWorker
from adaptbench.workers.forked import ForkedWorker
from adaptbench.workers.gpus import variables_at
from adaptbench.workers.interrupts import Interrupted
from adaptbench.workers.jobs import Case

_LOADED_RELEASE = release()
_WAKE_SECS = 0.1
_SHARE_SECS = 0.25  # Groups are asked for in shares that last about this long, so that asking costs little.


def serve(wanted: str, run: str, number: int) -> str | None:
    """Returns why this worker cannot serve, if it cannot. Every release must keep this signature."""
    if (installed := release()) != wanted:
        return f"It has adaptbench {installed}, and this machine has {wanted}. Install the same on both."
    if installed != _LOADED_RELEASE:
        return "Its adaptbench has changed since the Dask worker first used it. Restart the worker."
    worker = get_worker()
    key = worker.get_current_task()
    secede()  # A worker may have one thread, and another run may come.
    _drop_nannys_variables(worker)

    def is_wanted() -> bool:
        """Dask cancels the task when the submitter has gone, and closes the worker when the scheduler has."""
        state = getattr(worker.state.tasks.get(key), "state", None)
        return state in ("executing", "long-running") and worker.status.name in ("running", "paused")

    with tempfile.TemporaryDirectory(dir=worker.local_directory, ignore_cleanup_errors=True) as folder:
        root = os.path.realpath(folder)
        try:
            _Node(get_client(), run, number, root, is_wanted).serve()
        except AdaptbenchError as error:
            return str(error).replace(root, "")
    return None


def _drop_nannys_variables(worker: Any) -> None:
    """Ours would inherit a slower malloc, one hash seed, and one thread for all host code."""
    if worker.nanny:
        given = dask.config.get("distributed.nanny.pre-spawn-environ", {}) | {"PYTHONHASHSEED": 6640}
        with suppress(psutil.Error):
            users_own = psutil.Process(os.getppid()).environ()  # as the nanny was started
            for name in given.keys() - users_own.keys():
                if os.environ.get(name) == str(given[name]):
                    os.environ.pop(name, None)


class _Node:
    def __init__(self, client: Any, run: str, number: int, root: str, is_wanted: Callable[[], bool]) -> None:
        self._number, self._root, self._is_wanted = number, root, is_wanted
        self._news, self._wants, self._orders = (
            Mailbox(client, f"{run}-{name}") for name in ("news", "wants", number)
        )
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._errors: list[BaseException] = []
        self._shares: dict[int, queue.SimpleQueue[list[int]]] = {}  # by slot
        self._spare: list[
            ForkedWorker | JudgingWorker
        ] = []  # the one that planned, if the first slot can use it

    def serve(self) -> None:
        with ExitStack() as cleanup:
            for mailbox in (self._news, self._wants, self._orders):
                cleanup.callback(mailbox.close)
            self._send(("began",))
            self._orders.listen(self._obey, broken=self._stop.set)
            while self._is_wanted() and not self._stop.wait(_WAKE_SECS):
                pass
            self._stop.set()
            for thread in self._threads:
                thread.join()
            for worker in self._spare:
                worker.close()
        if self._errors:
            raise self._errors[0]

    def _obey(self, message: Message) -> None:
        match message:
            case "order", order:
                self._in_thread(self._load, order)
            case "open", slot, ordinal, uuid:
                self._shares[slot] = queue.SimpleQueue()
                self._in_thread(self._work, slot, ordinal, uuid)
            case "groups", slot, indices:
                self._shares[slot].put(indices)
            case ("stop",):
                self._stop.set()

    def _in_thread(self, work: Callable[..., None], *arguments: object) -> None:
        def guarded() -> None:
            try:
                with suppress(Interrupted):
                    work(*arguments)
            except BaseException as error:
                self._errors.append(error)
                self._stop.set()

        if not self._stop.is_set():
            thread = threading.Thread(target=guarded, daemon=True)
            thread.start()
            self._threads.append(thread)

    def _load(self, order: Order) -> None:
        self._order, settings = order, order.request.settings
        request, self._folder = order.bundle.unpack(Path(self._root), order.request)
        worker = self._worker({})
        self._spare.append(worker)
        planned = take_inventory(worker, request)
        try:
            gpus, no_gpu = needed_gpus(worker, planned.cases, settings), None
        except AdaptbenchError as error:
            gpus, no_gpu = [], str(error)
        # Imports that cannot be forked may hold a GPU, which may be another run's for now.
        worker.end_processes()
        if len(gpus) > 1 or no_gpu:
            self._spare.pop().close()
        cases = planned.cases
        if order.bundle.include_dirs:  # The record names the user's folders, and not their copies.
            given = settings.include_dir
            cases = [structs.replace(c, settings=replace(c.settings, include_dir=given)) for c in cases]
        self._cases, self._confine = {case.index: case for case in cases}, len(gpus) > 1
        planned = replace(planned, cases=cases, code=order.bundle.as_at_home(planned.code, self._root))
        plan = repr([(case.index, case.name, case.device, case.baseline) for case in cases])
        hello = Hello(
            host=platform.node(),
            environment={
                "os": platform.platform(),
                "cpu": cpu_name(),
                "python": platform.python_version(),
                "packages": planned.code.packages,
                "variables": {name: os.environ[name] for name in VARIABLES if name in os.environ},
            },
            gpus=gpus,
            no_gpu=no_gpu,
            devices=frozenset(case.device for case in cases),
            plan=hashlib.sha256(plan.encode()).hexdigest(),
            inventory=pickle.dumps(planned),
        )
        self._send(("hello", hello))

    def _work(self, slot: int, ordinal: int | None, uuid: str | None) -> None:
        """Measure on one GPU, or on the host, until the submitter has no more for it."""
        lock = gpu_lock_file(uuid) if uuid else Path(self._root).with_name("adaptbench-host.lock")
        busy = f"GPU {ordinal} of {platform.node()}" if uuid else f"A worker on {platform.node()}"
        with locked(lock, self._stop, lambda: self._send(("say", f"{busy} is waiting for another run."))):
            try:
                worker = self._spare.pop()
            except IndexError:
                confined = ordinal is not None and self._confine
                worker = self._worker(variables_at(ordinal or 0) if confined else {})
            with closing(worker):
                emit = Forwarder(self._send, slot, self._root, self._order.bundle)
                run_experiment(self._order.policy, self._groups_for(slot), [worker], emit)
        self._send(("closed", slot))

    def _groups_for(self, slot: int) -> Iterator[list[Case]]:
        count = 1
        while True:
            self._send(("want", slot, count), to=self._wants)
            indices = None
            while indices is None:
                if self._stop.is_set():
                    raise Interrupted
                with suppress(queue.Empty):
                    indices = self._shares[slot].get(timeout=_WAKE_SECS)
            if not indices:
                return
            began = time.monotonic()
            yield from self._order.policy.groups(map(self._cases.__getitem__, indices))
            count = 2 * count if time.monotonic() - began < _SHARE_SECS else max(1, count // 2)
            count = min(count, 2 * len(indices))

    def _worker(self, variables: dict[str, str]) -> ForkedWorker | JudgingWorker:
        def write(text: str) -> None:
            self._send(("write", text.replace(self._root, "")))

        return worker_for(self._order.request, write, variables, self._stop, self._folder)

    def _send(self, message: Message, to: Mailbox | None = None) -> None:
        """A node that is going down says no more: its share will be measured again, in full."""
        try:
            if self._is_wanted() and not self._errors:
                (to or self._news).send((self._number, *message))
        except BaseException as error:  # Dask's errors for a lost connection include CancelledError.
            self._errors.append(error)
            self._stop.set()
