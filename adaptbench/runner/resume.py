"""--resume: what an earlier run has finished, if this run would have measured it the same way."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from adaptbench.comparing.comparability import is_edited
from adaptbench.errors import UsageError
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.load import load
from adaptbench.runner.store import Store
from adaptbench.runner.worker.messages import Inventory

# These change no figure, and a retry often needs another value of one.
MAY_CHANGE = frozenset(
    {
        "csv_out",
        "devices",
        "in_process",
        "json_out",
        "max_cooling_secs",
        "max_warming_secs",
        "resume",
        "spaces_per_indent",
        "strict",
        "timeout_secs",
    }
)


def take_over(
    path: Path, inventory: Inventory, context: dict[str, Any], store: Store
) -> tuple[set[int], float, list[str]]:
    """Put the earlier run's results and skips, but no failures, in `store`, and make `context` that run's.

    Returns the indices that are done, the time that was spent, and notes for the user.
    """
    earlier = load(path)

    def refusal(cause: str) -> UsageError:
        return UsageError(f"Cannot resume {path}: {cause}. Undo that, or leave out --resume to start again.")

    if earlier.source != "adaptbench":
        raise UsageError(f"Cannot resume {path}: it was written by {earlier.source}, not adaptbench.")
    if is_edited(earlier):
        raise refusal("it was edited after it was written")
    if cause := _unlike(earlier.context, _as_saved(context)):
        raise refusal(cause)

    items = {_as_saved(item.name): item for item in inventory.specializations}
    done = set()
    for kind in ("specializations", "skipped"):
        for entry in earlier.record[kind]:
            item = items.get(entry["name"])
            if item is None:
                raise refusal(f"it holds {entry['name']}, which is no longer selected")
            entry["index"] = item.index
            if kind == "specializations":
                was = earlier.context["settings"] | entry["settings"] | {"device": entry["device"]}
                now = _as_saved(item.settings.as_record() | {"device": item.device, "repeat": was["repeat"]})
                if cause := _changes(was, now, MAY_CHANGE):
                    raise refusal(f"for {entry['name']}, {cause}")
                entry["baseline"] = item.baseline
            store.keep(kind, entry)
            done.add(item.index)

    notes = _notes(earlier.context, context)
    _continue(earlier.context, context)
    return done, earlier.record["summary"]["elapsed_secs"]["host"], notes


def _unlike(was: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    known = {gpu["uuid"] for gpu in was["gpus"]}
    for gpu in now["gpus"]:
        if known and gpu["uuid"] not in known:
            earlier = ", ".join(f"{g['name']} ({g['uuid']})" for g in was["gpus"])
            return f"it ran on another GPU, {earlier}, and this is {gpu['name']} ({gpu['uuid']})"
    if not now["gpus"] and was["environment"]["cpu"] != now["environment"]["cpu"]:
        return f"it ran on another CPU, {was['environment']['cpu']}"
    return _changes(was["settings"], now["settings"], MAY_CHANGE) or _changes(
        was["custom_settings"], now["custom_settings"]
    )


def _changes(was: Mapping[str, Any], now: Mapping[str, Any], ignored: frozenset[str] = frozenset()) -> str:
    """A setting that only one side knows, from another version or a new benchmark, is no change."""
    changed = sorted(name for name in was.keys() & now.keys() - ignored if was[name] != now[name])
    return "; ".join(
        f"{name} was {dumps(was[name]).decode()} and is now {dumps(now[name]).decode()}" for name in changed
    )


def _notes(was: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    def versions(context: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "the commit": context["general"]["commit_hash"],
            "the driver": context["general"]["backend"]["driver_version"],
            "adaptbench": context["adaptbench"]["version"],
            **context["environment"]["packages"],
        }

    changes = _changes(versions(was), versions(now))
    return [f"Note: {changes}. The record names only one of each."] if changes else []


def _continue(was: dict[str, Any], context: dict[str, Any]) -> None:
    """It stays the same run, with the same id and date, but for what this sitting adds."""
    for key in ("algorithm", "specialization_count"):
        was["general"][key] = context["general"][key]
    was["settings"] = context["settings"]
    was["custom_settings"] |= context["custom_settings"]
    was["environment"]["packages"] |= context["environment"]["packages"]
    was["gpus"] = was["gpus"] or context["gpus"]
    context.update(was)


def _as_saved(value: Any) -> Any:
    return orjson.loads(dumps(value))
