"""Which of the cluster's hardware a run uses: one model of GPU and one of CPU, unless told otherwise."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from adaptbench.experiment.cluster.messages import Hello
from adaptbench.record.context_model import ContextRecord, GpuRecord
from adaptbench.settings import Settings

_MIX = "--cluster-mixed would use it too."


class Roster:
    """It is chosen among the nodes that are there at the start, and holds for those that join later.

    `earlier` is the run that is being resumed, whose models are kept.
    """

    def __init__(self, hellos: list[Hello], settings: Settings, earlier: ContextRecord | None) -> None:
        self._settings = settings
        offered = {gpu["uuid"]: gpu["name"] for hello in hellos for _, gpu in self._offered(hello)}
        self._earlier_gpus = earlier["gpus"] if earlier else []
        self._models = {gpu["name"] for gpu in self._earlier_gpus} or _commonest(offered.values())
        # The lead's plan is the run's, and its software is recorded.
        able = [hello for hello in hellos if self._suitable(hello)] or hellos
        plans = _commonest(hello.plan for hello in able)
        able = [hello for hello in able if hello.plan in plans]
        cpus = _commonest(hello.environment["cpu"] for hello in able)
        self.cpu: str | None = earlier["environment"]["cpu"] if earlier else cpus.pop()
        self.lead = next((hello for hello in able if hello.environment["cpu"] == self.cpu), able[0])

    def gpus_of(self, hello: Hello) -> list[tuple[int, GpuRecord]]:
        """With their numbers on that node."""
        return self._suitable(hello) if hello.plan == self.lead.plan else []

    def serves(self, hello: Hello, device: str) -> bool:
        if device == "gpu":
            return bool(self.gpus_of(hello))
        return hello.plan == self.lead.plan and (
            self._settings.cluster_mixed or hello.environment["cpu"] == self.cpu
        )

    def lack(self, hellos: list[Hello], devices: Iterable[str]) -> str | None:
        """Why these nodes cannot measure on all these devices."""
        for device in sorted(devices):
            if not any(self.serves(hello, device) for hello in hellos):
                return self._no_gpu(hellos) if device == "gpu" else self._no_cpu()
        return None

    def remarks(self, hello: Hello) -> Iterator[str]:
        """What the user should know of a node. Nodes that are alike get the same words."""
        if hello.plan != self.lead.plan:
            yield f"{hello.host} is left out: it finds other specializations than {self.lead.host} does."
            return
        if hello.no_gpu:
            yield f"{hello.host} measures nothing on a GPU. {hello.no_gpu}"
        used = [gpu for _, gpu in self.gpus_of(hello)]
        for name in sorted({gpu["name"] for _, gpu in self._offered(hello) if gpu not in used}):
            yield f"The {name} of {hello.host} is left out, since this run is on {self._model()}. {_MIX}"
        if "cpu" in hello.devices and not self.serves(hello, "cpu"):
            cpu = hello.environment["cpu"]
            yield f"The {cpu} of {hello.host} runs no host code, since this run is on {self.cpu}. {_MIX}"
        if used and self._earlier_gpus:
            was, now = self._earlier_gpus[0]["driver_version"], used[0]["driver_version"]
            if was != now:
                yield f"Note: the driver was {was} when this run began, and is {now} on {hello.host}."
        ours, theirs = _software(self.lead), _software(hello)
        for name in ours if used or ("cpu" in hello.devices and self.serves(hello, "cpu")) else ():
            if theirs.get(name) and ours[name] and theirs[name] != ours[name]:
                yield f"Note: {name} is {theirs[name]} on {hello.host} and {ours[name]} on {self.lead.host}."

    def _offered(self, hello: Hello) -> list[tuple[int, GpuRecord]]:
        devices, pattern = self._settings.devices or "all", self._settings.cluster_gpu or ""
        return [
            (ordinal, gpu)
            for ordinal, gpu in enumerate(hello.gpus)
            if (devices == "all" or str(ordinal) in devices.split(",")) and re.search(pattern, gpu["name"])
        ]

    def _suitable(self, hello: Hello) -> list[tuple[int, GpuRecord]]:
        mixed = self._settings.cluster_mixed
        return [(number, gpu) for number, gpu in self._offered(hello) if mixed or gpu["name"] in self._models]

    def _model(self) -> str:
        return " and ".join(sorted(self._models))

    def _no_gpu(self, hellos: list[Hello]) -> str:
        names = ", ".join(sorted({gpu["name"] for hello in hellos for gpu in hello.gpus}))
        if not names:
            cause = next((f" On {hello.host}: {hello.no_gpu}" for hello in hellos if hello.no_gpu), "")
            return f"No worker has a GPU to measure on.{cause}"
        if any(map(self._offered, hellos)):
            return f"This run is on {self._model()}, and the workers have {names}. {_MIX}"
        flags = {"--devices": self._settings.devices, "--cluster-gpu": self._settings.cluster_gpu}
        given = " and ".join(f"{flag} {value}" for flag, value in flags.items() if value)
        return f"No worker's GPU fits {given}. They have {names}."

    def _no_cpu(self) -> str:
        return (
            f"This run's host code is on {self.cpu}, which no worker has. --cluster-mixed would use any CPU."
        )


def _commonest(values: Iterable[Any]) -> set[Any]:
    """A tie goes by name, so that every night's run makes the same choice."""
    return {value for value, _ in Counter(sorted(values, key=str)).most_common(1)}


def _software(hello: Hello) -> dict[str, Any]:
    driver = hello.gpus[0]["driver_version"] if hello.gpus else None
    return {"the driver": driver, "Python": hello.environment["python"], **hello.environment["packages"]}
