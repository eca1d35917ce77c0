"""A run's side of a cluster: it waits for nodes, deals them groups, and records what they finish."""

import pickle
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Any

from msgspec.structs import replace

from adaptbench.errors import UsageError
from adaptbench.experiment.cluster import bundle
from adaptbench.experiment.cluster.connection import address_of, connected
from adaptbench.experiment.cluster.ledger import Ledger, Slot
from adaptbench.experiment.cluster.messages import Hello, Message, Order
from adaptbench.experiment.cluster.nodes import Node, Nodes
from adaptbench.experiment.cluster.roster import Roster
from adaptbench.experiment.entries import context_of, repository_of
from adaptbench.experiment.events import Event, Finished, Left, RoundEnded, SlotListener, Started
from adaptbench.experiment.history import is_unfinished
from adaptbench.experiment.outputs import Outputs
from adaptbench.experiment.policy import RunPolicy
from adaptbench.experiment.saved import open_run
from adaptbench.record.context_model import ContextRecord, GpuRecord
from adaptbench.sources.inventory import Inventory
from adaptbench.sources.request import Request
from adaptbench.text import counted, plain
from adaptbench.workers.interrupts import Interrupts
from adaptbench.workers.jobs import Case, Measured

_FIRST_WAIT_SECS = 5.0
_LATER_WAIT_SECS = 60.0  # for a lost worker to be replaced
_STRAGGLER_SECS = 5.0  # after the first node is ready; the others then join late
_SLOW_START_SECS = 10.0
_STOP_SECS = 10.0
_MOST_EARLY_LOSSES = 3


class Cluster:
    """A `Site`."""

    def __init__(
        self,
        request: Request,
        outputs: Outputs,
        policy: RunPolicy,
        interrupts: Interrupts,
        write: Callable[[str], None],
    ) -> None:
        self.visible: list[GpuRecord] = []
        self._request, self._settings, self._policy = request, request.settings, policy
        self._outputs, self._interrupts, self._write = outputs, interrupts, write
        self._resources = ExitStack()
        self._said: set[str] = set()
        self._refusals: dict[str, list[str]] = {}  # the workers, by cause
        self._early_losses = 0
        self._roster: Roster | None = None
        self._ledger = Ledger([])
        self._again: set[int] = set()  # in groups of which the file has an earlier part
        self._slots: dict[int, Slot] = {}
        self._opened = 0
        self._stopping = False

    def plan(self) -> tuple[Inventory, ContextRecord]:
        settings, earlier = self._settings, self._earlier()
        order = Order(self._request, self._policy, bundle.pack(self._request))
        self._address = address_of(settings.cluster or "", self._wait_secs(_FIRST_WAIT_SECS))
        client = self._resources.enter_context(connected(self._address, self._wait_secs(_FIRST_WAIT_SECS)))
        self._nodes = self._resources.enter_context(closing(Nodes(client, self._address, order)))
        self._resources.callback(self._stop)
        self._roster = roster = self._gather(earlier)

        for cause, workers in self._refusals.items():
            self._say(f"Leaving out {_some(workers)}. {cause}")
        for hello in self._hellos():
            self._welcome(hello)
        gpus = list({gpu["uuid"]: gpu for h in self._hellos() for _, gpu in roster.gpus_of(h)}.values())
        self._say(
            f"On {counted(len(self._hellos()), 'worker')} of {self._address}"
            + (f", with {counted(len(gpus), 'GPU')}." if gpus else ".")
        )
        self._planned: Inventory = pickle.loads(roster.lead.inventory)
        # The roster has held the hardware to the earlier run's models, which is all that a cluster can.
        gpus = (earlier["gpus"] if earlier else []) or gpus
        context = context_of(settings, self._planned, gpus, repository_of(self._request.paths))
        environment: Any = roster.lead.environment | {"cpu": roster.cpu}
        context["environment"].update(environment)
        return self._planned, context

    def to_measure(self, unfinished: list[Case]) -> list[Case]:
        """A group that is partly finished starts again, since it may now get another GPU."""
        left = {case.index for case in unfinished}
        groups = self._policy.groups(self._planned.cases)
        groups = [group for group in groups if any(case.index in left for case in group)]
        self._again = {i.index for group in groups if any(i.index not in left for i in group) for i in group}
        return [case for group in groups for case in group]

    def measure(self, cases: list[Case], listener: SlotListener) -> None:
        assert self._roster is not None
        self._listener, self._ledger = listener, Ledger(self._policy.groups(cases))
        self._open_slots()
        served_at = time.monotonic()
        try:
            while devices := [device for device, count in self._ledger.left.items() if count]:
                if self._step():
                    continue
                self._open_slots()
                lack = self._roster.lack(self._hellos(), devices)
                if lack is None or self._slots or self._pending():
                    served_at = time.monotonic()
                elif time.monotonic() - served_at > (secs := self._wait_secs(_LATER_WAIT_SECS)):
                    cause = lack if self._hellos() else "The cluster has no workers left for this run."
                    raise UsageError(f"{cause} None came in {secs:g} s; --cluster-wait-secs sets that time.")
                else:
                    self._say(f"No worker is left for the rest. Waiting up to {secs:g} s for one.")
        finally:
            self._stop()
            for number, slot in self._slots.items():  # as on one machine, what is finished is kept
                for group in dict.fromkeys(slot.groups.values()):
                    if group.cases[0].index not in self._again:
                        self._record(number, group.finished)

    def close(self) -> None:
        self._resources.close()

    def _earlier(self) -> ContextRecord | None:
        """Of the run that is to be resumed."""
        file = self._outputs.json.file
        run = open_run(str(file), "figures") if self._settings.resume and file and file.exists() else None
        return run.context if run is not None and run.source == "adaptbench" else None

    def _gather(self, earlier: ContextRecord | None) -> Roster:
        """Wait until the workers that are there have answered, and can measure the plan between them."""
        began, ready_at = time.monotonic(), None
        while True:
            if self._step() and self._pending():
                continue
            now, hellos, pending = time.monotonic(), self._hellos(), self._pending()
            lack: str | None = f"The cluster at {self._address} has no workers."
            if hellos:
                roster = Roster(hellos, self._settings, earlier)
                lack = roster.lack(hellos, () if self._settings.dry else roster.lead.devices)
                if lack is None:
                    ready_at = ready_at or now
                    if not pending or now - ready_at > _STRAGGLER_SECS:
                        return roster
            elif self._refusals and not pending:
                causes = (f"On {_some(workers)}: {cause}" for cause, workers in self._refusals.items())
                raise UsageError("\n".join(causes))
            if pending and now - began > _SLOW_START_SECS:
                self._say("Waiting for the workers to import the benchmarks, or to end other tasks.")
            if not pending and now - began > (secs := self._wait_secs(_FIRST_WAIT_SECS)):
                raise UsageError(f"{lack} None came in {secs:g} s; --cluster-wait-secs sets that time.")

    def _stop(self) -> None:
        if self._stopping:
            return
        self._stopping = True
        deadline = time.monotonic() + _STOP_SECS
        with suppress(UsageError):  # With no scheduler, or with a full disk. Nodes also end by themselves.
            self._nodes.stop()
            while self._nodes.live and time.monotonic() < deadline:
                self._step()

    def _step(self) -> bool:
        """Handle a message, if one comes."""
        received = self._nodes.receive()
        if received is not None:
            with self._interrupts.deferred():
                self._handle(*received)
        return received is not None

    def _handle(self, node: Node, message: Message) -> None:
        match message:
            case "hello", hello:
                node.hello = hello
                if self._roster is not None:
                    self._welcome(hello)
            case "ended", cause if not self._stopping:
                self._end(node, cause)
            case "ended", _:
                pass
            case "say", words:
                self._say(words)
            case "write", text:
                self._write(text)
            case "want", number, count:
                if not self._stopping:
                    cases = self._ledger.deal(self._slots[number], count, len(self._slots))
                    self._nodes.send(node, "groups", number, [case.index for case in cases])
            case "closed", number:
                self._close_slot(number, died=False)
                self._open_slots()
            case "event", number, event:
                self._hear(number, event)

    def _hear(self, number: int, event: Event) -> None:
        slot = self._slots[number]
        if isinstance(event, Started):
            slot.latest = event.case
        if isinstance(event, RoundEnded | Finished) and isinstance(event.outcome, Measured):
            event.outcome = replace(event.outcome, body=event.outcome.body | {"host_name": slot.host})
        if not isinstance(event, Finished):
            self._listener(number, event)
        elif self._stopping or not (
            isinstance(event.outcome, Measured) and is_unfinished(event.outcome.body)
        ):
            # Otherwise its node is giving up, and another will measure it in full.
            self._record(number, self._ledger.finish(slot, event))

    def _end(self, node: Node, refusal: str | None) -> None:
        if refusal is not None:
            self._refusals.setdefault(refusal, []).append(str(node))
        if refusal is None:
            self._say(f"The worker {node} was lost. What it had not finished goes to the others.")
        elif self._roster is not None:
            self._say(f"Leaving out the worker {node}. {refusal}")
        for number in [number for number, slot in self._slots.items() if slot.node == node.number]:
            self._close_slot(number, died=refusal is None)
        if refusal is None and node.hello is None and not self._hellos():
            self._early_losses += 1
            if self._early_losses >= _MOST_EARLY_LOSSES + len(self._nodes.live):
                raise UsageError(
                    "The workers keep dying as they import the benchmarks. See their logs, and check that "
                    "they have this machine's versions of Dask and Python."
                )

    def _open_slots(self) -> None:
        """A GPU that several workers see goes to the one that lists it first, as dask-cuda means it to."""
        if self._roster is None or self._stopping:
            return
        wanted: list[tuple[int | None, str | None, Node, Hello]] = []
        ready = [(node, node.hello) for node in self._nodes.live.values() if node.hello is not None]
        for node, hello in ready:
            wanted += [(ordinal, gpu["uuid"], node, hello) for ordinal, gpu in self._roster.gpus_of(hello)]
        wanted.sort(key=lambda offer: offer[0] or 0)
        wanted += [(None, None, node, hello) for node, hello in ready if self._roster.serves(hello, "cpu")]
        in_use = {slot.uuid or slot.node for slot in self._slots.values()}
        on_gpus = {slot.node for slot in self._slots.values() if slot.uuid}
        for ordinal, uuid, node, hello in wanted:
            slot = Slot(node.number, hello.host, uuid)
            is_free = (uuid or node.number) not in in_use and (uuid or node.number not in on_gpus)
            if is_free and not node.is_ending and self._ledger.has_work_for(slot):
                self._opened += 1
                self._slots[self._opened] = slot
                in_use.add(uuid or node.number)
                on_gpus.add(node.number)
                self._nodes.send(node, "open", self._opened, ordinal, uuid)

    def _close_slot(self, number: int, *, died: bool) -> None:
        self._record(number, self._ledger.take_back(self._slots.pop(number), died=died))
        self._listener(number, Left())

    def _record(self, number: int, finished: list[Finished]) -> None:
        for event in finished:
            self._listener(number, event)

    def _welcome(self, hello: Hello) -> None:
        assert self._roster is not None
        self.visible += [gpu for gpu in hello.gpus if all(gpu["uuid"] != g["uuid"] for g in self.visible)]
        for remark in self._roster.remarks(hello):
            self._say(remark)

    def _hellos(self) -> list[Hello]:
        return [node.hello for node in self._nodes.live.values() if node.hello is not None]

    def _pending(self) -> bool:
        return any(node.hello is None for node in self._nodes.live.values())

    def _wait_secs(self, default: float) -> float:
        return default if self._settings.cluster_wait_secs is None else self._settings.cluster_wait_secs

    def _say(self, words: str) -> None:
        if words not in self._said:
            self._said.add(words)
            self._write("".join(f"{plain(line)}\n" for line in words.split("\n")))


def _some(workers: list[str]) -> str:
    return f"the worker {workers[0]}" + (f" and {len(workers) - 1} more" if workers[1:] else "")
