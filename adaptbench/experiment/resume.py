"""--resume: what an earlier run has finished, if this run would have measured it the same way."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson

from adaptbench.errors import UsageError
from adaptbench.experiment.saved import open_run
from adaptbench.experiment.store import Store
from adaptbench.experiment.unsettled import unsettled
from adaptbench.record import sources
from adaptbench.record.context import add_builds, shared_settings
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.io.encode import dumps
from adaptbench.record.model import ResultRecord, SkipRecord
from adaptbench.record.redaction import redacted_settings
from adaptbench.record.run import RunView
from adaptbench.record.shapes import shape_keys
from adaptbench.settings import settings_that_must_match
from adaptbench.sources.inventory import Inventory
from adaptbench.text import some
from adaptbench.workers.jobs import Case

_ALLOW_MIXING = "ADAPTBENCH_RESUME_CHANGED_CODE"


def unfinished_run(path: Path) -> RunView | None:
    """None if there is nothing to go on from. A finished run's figures may be stale, whatever it records."""
    if not path.exists():
        return None
    earlier = open_run(str(path))
    if earlier.source != "adaptbench":
        raise UsageError(f"Cannot resume {path}: it was written by {earlier.source}, not adaptbench.")
    retries = bool(earlier.failures) and os.environ.get(_ALLOW_MIXING) == "1"
    is_finished = earlier.complete and not retries and not any(unsettled(earlier))
    return None if is_finished or earlier.context["settings"].get("dry") else earlier


def take_over(
    earlier: RunView, path: Path, inventory: Inventory, context: ContextRecord, store: Store
) -> tuple[set[int], float, list[str]]:
    """Put the earlier run's results and skips, but no failures, in `store`, and make `context` that run's.

    Returns the indices that are done, the time that was spent, and notes for the user.
    """

    def refusal(cause: str) -> UsageError:
        return UsageError(f"Cannot resume {path}: {cause}. Undo that, or leave out --resume to start again.")

    if earlier.edited:
        raise refusal("it was edited after it was written")
    if ("problem" in earlier.context) != ("problem" in context):
        raise refusal("only one of the two is by adaptbench judge")
    if cause := _unlike(earlier.context, _as_saved(context)):
        raise refusal(cause)

    cases = {_as_saved(case.name): case for case in inventory.cases}
    finished: list[ResultRecord | SkipRecord] = [
        *earlier.record["specializations"],
        *earlier.record["skipped"],
    ]
    for entry in finished:
        if entry["name"] not in cases:
            raise refusal(f"it holds {entry['name']}, which is no longer selected")
        entry["index"] = cases[entry["name"]].index
    for result in earlier.record["specializations"]:
        case = cases[result["name"]]
        if (made_by := _command(result["tags"])) != _command(case.tags):
            raise refusal(f"it was made by {made_by}, and this is {_command(case.tags)}")
        if cause := _measured_otherwise(result, earlier.context, case):
            raise refusal(f"for {result['name']}, {cause}")
        result["baseline"] = case.baseline
        store.keep("specializations", result)
    for skip in earlier.record["skipped"]:
        store.keep("skipped", skip)
    done = {entry["index"] for entry in finished} - {cases[name].index for name in unsettled(earlier)}

    notes = _notes(earlier.context, context)
    if not finished:
        earlier.context["environment"].pop("sources", None)
    elif changed := _changed_code(earlier.context, context):
        if os.environ.get(_ALLOW_MIXING) != "1":
            raise UsageError(
                f"Cannot resume {path}: {some(changed)} changed since it was measured. Undo that, "
                "or leave out --resume to start again. To keep the earlier figures all the same, in a run "
                f"that is marked as mixed, set {_ALLOW_MIXING}=1."
            )
        sources.add_sources(earlier.context, dict.fromkeys(changed))
    elif "sources" in context["environment"] and "sources" not in earlier.context["environment"]:
        notes.append(f"Note: {path} does not record its code, so an edit since then cannot be noticed.")
    _continue(earlier.context, context)
    return done, earlier.record["summary"]["elapsed_secs"]["host"], notes


def _unlike(was: ContextRecord, now: ContextRecord) -> str | None:
    known = {gpu["uuid"] for gpu in was["gpus"]}
    for gpu in now["gpus"]:
        if known and gpu["uuid"] not in known:
            earlier = ", ".join(f"{g['name']} ({g['uuid']})" for g in was["gpus"])
            return f"it ran on another GPU, {earlier}, and this is {gpu['name']} ({gpu['uuid']})"
    if not now["gpus"] and was["environment"]["cpu"] != now["environment"]["cpu"]:
        return f"it ran on another CPU, {was['environment']['cpu']}"
    return _changes(shared_settings(was), shared_settings(now)) or _changes(
        was["custom_settings"], now["custom_settings"]
    )


def _command(tags: Iterable[str]) -> str:
    """A search drops slow configurations after a few calls, so its figures suit only the same search."""
    if not (keys := shape_keys(tags)):
        return "run"
    axes = sorted(set(keys) - {"algo"})
    return f"tune per {', '.join(axes)}" if axes else "tune"


def _changed_code(was: ContextRecord, now: ContextRecord) -> list[str]:
    return sources.changed(was["environment"].get("sources", {}), now["environment"].get("sources", {}))


def _measured_otherwise(result: ResultRecord, context: ContextRecord, case: Case) -> str:
    """A benchmark's own settings may have changed too."""
    was = settings_that_must_match(context["settings"] | result["settings"]) | {"device": result["device"]}
    now = _as_saved(redacted_settings(case.settings.as_record()) | {"device": case.device})
    del now["repeat"]  # It is the whole run's, and is recorded in its own way.
    if result["method"]["buffer_sets"] is not None:  # With buffers=, they rotate unless a cache is given.
        was["cache"] = "rotate" if result["method"]["cache"] == "rotate" else was.get("cache")
        now["cache"] = now["cache"] if "cache" in case.settings.given else "rotate"
    return _changes(was, now)


def _changes(was: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """A setting that only one side knows, from another version or a new benchmark, is no change."""
    changed = sorted(name for name in was.keys() & now.keys() if was[name] != now[name])
    return "; ".join(
        f"{name} was {dumps(was[name]).decode()} and is now {dumps(now[name]).decode()}" for name in changed
    )


def _notes(was: ContextRecord, now: ContextRecord) -> list[str]:
    def versions(context: ContextRecord) -> dict[str, Any]:
        return {
            "the commit": context["general"]["commit_hash"],
            "the driver": context["general"]["backend"]["driver_version"],
            "the compiler": context["general"]["backend"]["compiler"]["version"],
            "adaptbench": context["adaptbench"]["version"],
            **context["environment"]["packages"],
        }

    changes = _changes(versions(was), versions(now))
    return [f"Note: {changes}. The record names only one of each."] if changes else []


def _continue(was: ContextRecord, context: ContextRecord) -> None:
    """It stays the same run, with the same id and date, but for what this sitting adds."""
    was["general"]["algorithm"] = context["general"]["algorithm"]
    was["general"]["specialization_count"] = context["general"]["specialization_count"]
    was["adaptive_settings"] = context["adaptive_settings"]
    was["settings"] = context["settings"]
    was["custom_settings"] |= context["custom_settings"]
    was["environment"]["packages"] |= context["environment"]["packages"]
    add_builds(was, context["environment"].get("builds", ()))
    sources.add_sources(was, context["environment"].get("sources", {}))
    if "problem" in context:
        was["problem"] = context["problem"]
    was["gpus"] = was["gpus"] or context["gpus"]
    context.update(was)


def _as_saved(value: Any) -> Any:
    return orjson.loads(dumps(value))
