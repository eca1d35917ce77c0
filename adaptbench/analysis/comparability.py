"""What keeps two results from being compared, and what is only worth a note."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from adaptbench.calibration import PROFILE
from adaptbench.record.likeness import Basis, changes, conditions
from adaptbench.record.result import ResultView
from adaptbench.record.rows import axis_text, lookup
from adaptbench.record.run import TOOLS, RunView

# Settings that change the work itself.
_INPUTS = ("size", "seed")
_METHOD_SETTINGS = ("cache", "timer", "regime", "correction")
# The settings that choose the conditions, each with its name in messages.
_CHOICES = {
    "cache": "cache",
    "hot": "hot cache",
    "timer": "timer",
    "regime": "regime",
    "correction": "correction",
    "preset": "preset",
    "lock_clocks": "clock lock",
}


def differences(base_run: RunView, base: ResultView, new_run: RunView, new: ResultView) -> tuple[str, ...]:
    """Each condition that both files record, and that differs."""
    if base.device != new.device:
        return Basis.of(base.record).differences(Basis.of(new.record))
    found = tuple(changes(_conditions(base_run, base), _conditions(new_run, new)))
    runs = (base_run, new_run)
    if not any(run.context["clock_lock"] for run in runs):
        found += tuple(_held_clocks(base, new))
    if found or not any(run.edited for run in runs) or any(run.source != "adaptbench" for run in runs):
        return found
    # A result's own record says how it was in fact measured, but an edit may have changed the context alone.
    claims = zip(_claims(base_run, base), _claims(new_run, new), strict=True)
    return tuple(dict.fromkeys(change for before, after in claims for change in changes(before, after)))


def notes(base: RunView, new: RunView, pairs: Sequence[tuple[ResultView, ResultView]]) -> list[str]:
    """Differences that may explain a change, and are often the thing being tested."""
    found = list(changes(_versions(base), _versions(new)))
    if base.source == new.source:  # The driver is in two places, and an edit may have changed only this one.
        drivers = ({"driver": run.context["general"]["backend"]["driver_version"]} for run in (base, new))
        found += changes(*drivers)
    unknown: dict[str, None] = {}
    for old, current in pairs:
        found += changes(_circumstances(base, old), _circumstances(new, current))
        found += _clocks(old, current)
        if old.device == current.device:
            before, after = _conditions(base, old), _conditions(new, current)
            unknown |= {key: None for key in before if (before[key] is None) != (after[key] is None)}
    if unknown:
        found.append(f"Only one file records these, so they were not checked: {', '.join(unknown)}.")
    for side, run in (("base", base), ("new", new)):
        if (lock := run.context["clock_lock"]) and lock["held"] is False:
            found.append(f"The clock lock of the {side} run did not hold.")
    return list(dict.fromkeys(found))


def _clocks(base: ResultView, new: ResultView) -> Iterator[str]:
    """The clocks that the batches in fact ran at, if one was throttled beside the other."""
    before, after = (lookup(side.record, "telemetry", "sm_clock_mhz") for side in (base, new))
    if before and after and _are_unlike(before["median"], after["median"]):
        yield f"SM clock: {round(before['median'], -1):g} → {round(after['median'], -1):g} MHz"


def _held_clocks(base: ResultView, new: ResultView) -> Iterator[str]:
    """A lock from outside the run, which its settings do not show."""
    held, boosts = (
        [lookup(side.record, "telemetry", key) for side in (base, new)]
        for key in ("held_clock_mhz", "boost_clock_mhz")
    )
    best = [mhz or boost for mhz, boost in zip(held, boosts, strict=True)]
    if any(held) and all(best) and _are_unlike(*best):
        before, after = (
            f"{'held at ' if own else ''}{mhz:g} MHz" for own, mhz in zip(held, best, strict=True)
        )
        yield f"clock: {before} → {after}"


def _are_unlike(*clocks_mhz: float) -> bool:
    return min(clocks_mhz) < PROFILE.throttled_below * max(clocks_mhz)


def _conditions(run: RunView, result: ResultView) -> dict[str, Any]:
    """The result's own, and those that only its run records."""
    own = conditions(result.record)
    if result.device != "gpu":
        own = {"CPU": run.context["environment"]["cpu"]} | own
        if run.source != "adaptbench":
            return own
        # The host timer has no use for these, but a benchmark may read them, and runs meant to differ in
        # method are no test of the code.
        settings = run.context["settings"] | result.record["settings"]
        return own | {f"--{name}": settings.get(name) for name in _METHOD_SETTINGS}
    lock = run.context["clock_lock"]
    unlocked = "none" if run.source == "adaptbench" else None
    return own | {"clock lock": f"{lock['sm_clock_mhz']:g} MHz" if lock else unlocked}


def _claims(run: RunView, result: ResultView) -> list[dict[str, Any]]:
    """What each part of the context says of the conditions."""
    context = run.context
    settings = context["settings"] | result.record["settings"]
    choices = {spoken: settings.get(name) for name, spoken in _CHOICES.items()}
    lock = context["clock_lock"]
    return [
        {"GPU": context["general"]["gpu"]["name"] or "none"},
        {"GPU": ", ".join(sorted({gpu["name"] for gpu in context["gpus"] if gpu["name"]})) or "none"},
        choices | {"clock lock": choices["clock lock"] or "none"},
        {"clock lock": f"{lock['sm_clock_mhz']:g} MHz" if lock else "none"},
    ]


def _versions(run: RunView) -> dict[str, Any]:
    context = run.context
    backend, environment = context["general"]["backend"], context["environment"]

    def of_gpus(key: Literal["driver_version", "power_limit_watts"]) -> str | None:
        return ", ".join(sorted({axis_text(gpu[key]) for gpu in context["gpus"] if gpu[key]})) or None

    return {
        "tool": TOOLS[run.source],
        "adaptbench": (context["adaptbench"] or {}).get("version"),
        "driver": of_gpus("driver_version") or backend["driver_version"],
        "CUDA": backend["runtime_version"],
        "compiler": backend["compiler"]["version"],
        "power limit in watts": of_gpus("power_limit_watts"),
        "Python": environment["python"],
        **dict(sorted(environment["packages"].items())),
        **{f"option {name}": value for name, value in sorted(context["custom_settings"].items())},
    }


def _circumstances(run: RunView, result: ResultView) -> dict[str, Any]:
    settings = run.context["settings"] | result.record["settings"]
    method: Mapping[str, Any] = result.record["method"] if result.device == "gpu" else {}
    return {name: settings.get(name) for name in _INPUTS} | {
        "timing of all streams": method.get("all_streams")
    }
