"""Whether some runs are distinct parts of one whole. Each check raises UsageError where they are not."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from adaptbench import parsers
from adaptbench.errors import UsageError
from adaptbench.record.io.checksum import KINDS
from adaptbench.record.run import Run

# These say where a shard ran and how it was saved, and change no figure.
_MAY_DIFFER = {"shard", "devices", "json_out", "csv_out", "spaces_per_indent", "resume"}

Inputs = Sequence[tuple[str, Run]]  # each with its path, for messages


def check_settings(inputs: Inputs) -> None:
    def settings(run: Run) -> dict[str, Any]:
        context = run.context
        return (
            {name: value for name, value in context["settings"].items() if name not in _MAY_DIFFER}
            | {f"the custom setting {name}": value for name, value in context["custom_settings"].items()}
            # A shard with no GPU work takes no lock.
            | ({"the locked clock": context["clock_lock"]["sm_clock_mhz"]} if context["clock_lock"] else {})
        )

    seen: dict[str, tuple[str, Any]] = {}
    names = dict.fromkeys(name for _, run in inputs for name in settings(run))
    for path, run in inputs:
        own, unlike = settings(run), []
        for name in names:
            if name == "the locked clock" and name not in own:
                continue
            first_path, first = seen.setdefault(name, (path, own.get(name)))
            if own.get(name) != first:
                unlike.append(
                    f"{name} is {_shown(first)} in {first_path} and {_shown(own.get(name))} in {path}"
                )
        if unlike:
            raise UsageError(f"The runs have unlike settings: {'; '.join(unlike)}.")


def _shown(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def shard_numbers(parts: Sequence[tuple[str, Mapping[str, Any]]]) -> list[tuple[int, int]]:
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


def joined_entries(inputs: Inputs, *, sharded: bool) -> dict[str, list[dict[str, Any]]]:
    """Shards are numbered as one selection. Whole runs each count from 0, and follow one another."""
    kinds: dict[str, list[dict[str, Any]]] = {kind: [] for kind in KINDS}
    names: dict[str, str] = {}
    places: dict[int, str] = {}
    for path, run in inputs:
        offset = 0 if sharded else max(places, default=-1) + 1
        for kind in KINDS:
            for entry in run.record[kind]:
                name, index = entry["name"], entry["index"] + offset
                if name in names:
                    raise UsageError(f"{names[name]} and {path} overlap: both hold {name}.")
                if index in places:
                    raise UsageError(
                        f"The files are shards of different sweeps: specialization {index} is "
                        f"{places[index]}, but {name} in {path}."
                    )
                names[name], places[index] = path, f"{name} in {path}"
                kinds[kind].append(entry | {"index": index})
    return {kind: sorted(entries, key=lambda entry: entry["index"]) for kind, entries in kinds.items()}
