"""Whether some runs are distinct parts of one whole. Each check raises UsageError where they are not."""

import json
from collections.abc import Sequence
from typing import Any

from adaptbench import parsers
from adaptbench.errors import UsageError
from adaptbench.record.context import shared_settings
from adaptbench.record.context_model import MergedPart
from adaptbench.record.entry import entries_of
from adaptbench.record.io.amending import amended
from adaptbench.record.model import Entry, Kind
from adaptbench.record.run import RunView

Inputs = Sequence[tuple[str, RunView]]  # each with its path, for messages


def check_settings(inputs: Inputs) -> None:
    options = dict.fromkeys(name for _, run in inputs for name in run.context["custom_settings"])
    seen: dict[str, tuple[str, Any]] = {}
    for path, run in inputs:
        own, unlike = shared_settings(run.context), []
        own.pop("shard", None)
        own |= {f"the custom setting {name}": run.context["custom_settings"].get(name) for name in options}
        if lock := run.context["clock_lock"]:  # A shard with no GPU work takes no lock.
            own["the locked clock"] = lock["sm_clock_mhz"]
        for name, value in own.items():
            first_path, first = seen.setdefault(name, (path, value))
            if value != first:
                unlike.append(f"{name} is {_shown(first)} in {first_path} and {_shown(value)} in {path}")
        if unlike:
            raise UsageError(f"The runs have unlike settings: {'; '.join(unlike)}.")


def _shown(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def shard_numbers(parts: Sequence[tuple[str, MergedPart]]) -> list[tuple[int, int]]:
    """Each part's I and N; none if the runs were not sharded."""
    paths: dict[tuple[int, int] | None, str] = {}
    for path, part in parts:
        shard = None
        if part["shard"] is not None:
            try:
                number, count = map(int, parsers.shard(part["shard"]).split("/"))
            except ValueError as error:
                raise UsageError(f"The shard of {path} must be {error}, not {part['shard']!r}.") from None
            shard = number, count
            if shard in paths:
                raise UsageError(f"{paths[shard]} and {path} overlap: both hold shard {number}/{count}.")
        paths.setdefault(shard, path)
    splits = {shard and shard[1]: path for shard, path in paths.items()}
    if len(splits) > 1:
        told = (
            f"{path} is one of {count} shards" if count else f"{path} is no shard"
            for count, path in splits.items()
        )
        raise UsageError(f"The runs were split in unlike ways, so they may overlap: {'; '.join(told)}.")
    return sorted(shard for shard in paths if shard)


def missing_shards(shards: Sequence[tuple[int, int]]) -> str:
    if not shards:
        return ""
    count, gaps, previous = shards[0][1], [], 0
    for number, _ in [*shards, (count + 1, count)]:
        if number - previous > 5:
            gaps.append(f"{previous + 1}/{count} to {number - 1}/{count}")
        else:
            gaps += [f"{absent}/{count}" for absent in range(previous + 1, number)]
        previous = number
    return ", ".join(gaps)


def joined_entries(inputs: Inputs, *, sharded: bool) -> list[tuple[Kind, Entry]]:
    """Shards are numbered as one selection. Whole runs each count from 0, and follow one another."""
    joined = []
    names: dict[str, str] = {}
    places: dict[int, str] = {}
    for path, run in inputs:
        offset = 0 if sharded else max(places, default=-1) + 1
        for kind, entry in entries_of(run.record):
            name, index = entry["name"], entry["index"] + offset
            if name in names:
                raise UsageError(f"{names[name]} and {path} overlap: both hold {name}.")
            if index in places:
                raise UsageError(
                    f"The files are shards of different sweeps: specialization {index} is "
                    f"{places[index]}, but {name} in {path}."
                )
            names[name], places[index] = path, f"{name} in {path}"
            joined.append((kind, amended(entry, {"index": index}) if offset else entry))
    return joined
