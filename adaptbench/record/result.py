"""One measured specialization, read from its record. Users hold its subclass, `adaptbench.Result`."""

from typing import TYPE_CHECKING, Any, Literal

from adaptbench.record.warning import ResultWarning

if TYPE_CHECKING:  # --help comes this way, and has no use for the time that the model takes to import.
    from adaptbench.record.model import ResultRecord


class ResultView:
    """One specialization's figures. What was not measured is None, and `record` holds all the rest."""

    __slots__ = ("_entry",)

    def __init__(self, entry: "ResultRecord") -> None:
        self._entry = entry

    @property
    def name(self) -> str:
        return self._entry["name"]

    @property
    def meta(self) -> dict[str, Any]:
        """The benchmark's name as `algo`, and its axis values."""
        return dict(self._entry["meta"])

    @property
    def device(self) -> str | None:
        """`gpu`, or `cpu` for a time by the host's clock. None where another tool's file does not say."""
        return self._entry["device"]

    @property
    def seconds(self) -> float:
        """The time of one call. `statistic` says which."""
        times = self._entry["time_secs"]
        return float(times["mean"] if times["median"] is None else times["median"])

    @property
    def statistic(self) -> Literal["median", "mean"]:
        """`mean` for the average cost of uneven calls, and where another tool's file has no median."""
        return "mean" if self._entry["time_secs"]["median"] is None or self._entry["uneven"] else "median"

    @property
    def ci95(self) -> tuple[float, float] | None:
        """The 95% interval of `seconds`. Other tools' files have none, nor has a time edited out of it."""
        interval = self._entry["time_secs"]["ci95"]
        if interval is None or not interval[0] <= self.seconds <= interval[1]:
            return None
        return float(interval[0]), float(interval[1])

    @property
    def noise_percent(self) -> float | None:
        return _number(self._entry["noise_percent"])

    @property
    def bytes_per_second(self) -> float | None:
        return _number(self._entry["bytes_per_second"])

    @property
    def items_per_second(self) -> float | None:
        return _number(self._entry["items_per_second"])

    @property
    def flops_per_second(self) -> float | None:
        return _number(self._entry["flops_per_second"])

    @property
    def host_seconds(self) -> float | None:
        """The host's time to launch one call."""
        return _number(self._entry["host_secs"])

    @property
    def loop_seconds(self) -> float | None:
        """One call's share of a plain loop, with no gate or sweep: what a program sees."""
        return _number(self._entry["loop_secs"])

    @property
    def writeback_seconds(self) -> float | None:
        """What a later kernel pays for the writes that a call leaves in the L2."""
        return _number(self._entry["writeback_secs"])

    @property
    def first_call_seconds(self) -> float | None:
        """The first call, compilation included."""
        return _number(self._entry["first_call_secs"])

    @property
    def peak_memory_bytes(self) -> int | None:
        """The most that a call holds above what was held before it."""
        return self._entry["peak_memory_bytes"]

    @property
    def warnings(self) -> list[ResultWarning]:
        return [ResultWarning(warning["code"], warning["message"]) for warning in self._entry["warnings"]]

    @property
    def record(self) -> "ResultRecord":
        """The whole specialization as JSON values, laid out as in a results file."""
        return self._entry

    def __eq__(self, other: object) -> bool:
        return self._entry == other._entry if isinstance(other, ResultView) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)


def _number(value: float | None) -> float | None:
    return None if value is None else float(value)
