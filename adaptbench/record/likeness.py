"""When one time may be set against another. Speed-ups, verdicts, rankings and searches all ask here."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from adaptbench.record.rows import axis_text, lookup

WEAK_CHECK = "weak_check"

_CLOCKS = {"gpu": "GPU time", "cpu": "host time", None: "a manual timer"}

Record = Mapping[str, Any]  # a MeasurementRecord, ours or read from another tool's file


def conditions(record: Record) -> dict[str, Any]:
    """How it was in fact measured. Times that differ in any of these are of unlike things."""
    method = record["method"]
    if record["device"] != "gpu":
        return {"cache": method["cache"]}
    return {
        "GPU": lookup(record, "gpu", "name"),
        "cache": method["cache"],
        "timer": method["timer"],
        "regime": method["regime"],
        "correction": method["corrected"],
        "gate": method["gated"],  # Without it, the time includes the GPU's waits for the host.
    }


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    """'cache: read → hot', for each key that both know, and that differs."""
    for key, old in before.items():
        new = after.get(key)
        if old is not None and new is not None and old != new:
            yield f"{key}: {_spoken(old)} → {_spoken(new)}"


def _spoken(value: Any) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else axis_text(value)


def is_doubtful(record: Record) -> bool:
    """Whether its check would have let a wrong kernel pass."""
    return any(warning["code"] == WEAK_CHECK for warning in record["warnings"])


@dataclass(frozen=True)
class Basis:
    """What a time rests on."""

    device: str | None
    conditions: tuple[tuple[str, Any], ...]
    checked: bool
    doubtful: bool

    @classmethod
    def of(cls, record: Record) -> "Basis":
        doubtful = is_doubtful(record)
        checked = bool(record["checked"]) and not doubtful
        return cls(record["device"], tuple(conditions(record).items()), checked, doubtful)

    def differences(self, new: "Basis") -> tuple[str, ...]:
        if self.device != new.device:
            return (f"device: {_CLOCKS[self.device]} → {_CLOCKS[new.device]}",)
        return tuple(changes(dict(self.conditions), dict(new.conditions)))

    def doubts(self, new: "Basis") -> tuple[str, ...]:
        """Why `new` must not come out ahead."""
        return (f"check: passed → {WEAK_CHECK}",) * (self.checked and new.doubtful)


def obstacles(base: Record, new: Record) -> str:
    """Why there can be no speed-up of `new` over `base`. Empty if there can."""
    ours, theirs = Basis.of(base), Basis.of(new)
    found = ours.differences(theirs) + ours.doubts(theirs)
    # Beating a doubtful baseline is worth telling. Losing to it would put it ahead of a checked rival.
    if theirs.doubts(ours) and base["time_secs"]["median"] < new["time_secs"]["median"]:
        found += (f"check: {WEAK_CHECK} → passed",)
    return "; ".join(found)


def unranked(rivals: Sequence[Basis]) -> dict[Basis, str]:
    """Those that cannot be ranked with the others, and why. Some are always left.

    A doubtful one gives way to any that is checked. Of the rest, those are ranked that were measured in one
    way: behind the gate if any was, and then as most were.
    """
    counts = Counter(rivals)
    checked = next((basis for basis in counts if basis.checked), None)
    found = {basis: checked.doubts(basis) if checked else () for basis in counts}
    if trusted := [basis for basis in counts if not found[basis]]:

        def claim(basis: Basis) -> tuple[bool, int, str]:
            alike = sum(counts[other] for other in trusted if not basis.differences(other))
            return ("gate", False) in basis.conditions, -alike, repr(basis)  # whatever order they came in

        usual = min(trusted, key=claim)
        found = {basis: usual.differences(basis) + doubts for basis, doubts in found.items()}
    return {basis: "; ".join(reasons) for basis, reasons in found.items() if reasons}


def cure(reasons: str) -> str:
    """What to do about some `obstacles`, in whole sentences."""
    said = []
    if "gate: " in reasons:
        said.append(
            "With the gate off, a time includes waits for the host: keep it on, or use --sync for all."
        )
    if WEAK_CHECK in reasons:
        said.append(f"The warning {WEAK_CHECK} says how to make the check count.")
    return " ".join(said) or "Measure them the same way."
