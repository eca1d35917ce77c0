"""Shards into one run."""

import copy
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from adaptbench.errors import UsageError
from adaptbench.record.context import add_builds, algorithm_name, describe_hardware
from adaptbench.record.context_model import ContextRecord, MergedPart
from adaptbench.record.io.document import signed
from adaptbench.record.io.shards import Inputs, check_settings, joined_entries, missing_shards, shard_numbers
from adaptbench.record.redaction import redacted_context
from adaptbench.record.run import TOOLS, RunView
from adaptbench.record.sources import add_sources, unlike_copies
from adaptbench.text import some
from adaptbench.version import __version__


@dataclass(frozen=True)
class Merged:
    run: RunView
    warnings: list[str]


def merge(inputs: Inputs, command: Sequence[str]) -> Merged:
    """Raise UsageError unless the runs are distinct parts of one whole. An input may be a merge itself."""
    for path, run in inputs:
        if run.source != "adaptbench":
            raise UsageError(f"{path} is {TOOLS[run.source]}'s, and only adaptbench's runs can be merged.")
    check_settings(inputs)
    parts = [(path, part) for path, run in inputs for part in _parts(run)]
    shards = shard_numbers(parts)
    entries = joined_entries(inputs, sharded=bool(shards))

    gaps = [f"{path} is incomplete: {_why_incomplete(part)}." for path, part in parts if not part["complete"]]
    if missing := missing_shards(shards):
        gaps.append(f"Missing shards: {missing}.")
    runs = [run for _, run in inputs]
    host_secs = sum(run.record["summary"]["elapsed_secs"]["host"] for run in runs)
    algorithms = (entry["meta"]["algo"] for _, entry in entries)
    context = _context([run.context for run in runs], algorithms, [part for _, part in parts], command)
    unlike = _unlike_code(inputs, sharded=bool(shards))
    add_sources(context, {name: None for names in unlike.values() for name in names})
    mixed = [
        f"{first} and {path} ran different code in {some(names)}. The merged run is marked so."
        for (first, path), names in unlike.items()
    ]
    document = signed(context, entries, complete=not gaps, host_secs=host_secs)
    return Merged(RunView(document), [*gaps, *_unlike_machines(inputs), *mixed])


def _parts(run: RunView) -> list[MergedPart]:
    """What the merged file keeps of each original run. An edit stays known under the new checksum."""
    ours, general = run.context["adaptbench"], run.context["general"]
    parts = ours.get("merged_from") or [
        {
            "run_id": ours["run_id"],
            "shard": run.context["settings"].get("shard"),
            "host_name": general["host_name"],
            "date": general["date"],
            "complete": run.complete,
            "edited": False,
        }
    ]
    return [part | {"edited": run.edited or part["edited"]} for part in parts]


def _why_incomplete(part: MergedPart) -> str:
    return f"shard {part['shard']} was cut short" if part["shard"] else "its run was cut short"


def _context(
    contexts: Sequence[ContextRecord],
    algorithms: Iterable[str],
    parts: list[MergedPart],
    command: Sequence[str],
) -> ContextRecord:
    merged = copy.deepcopy(contexts[0])
    merged["adaptbench"].update(
        {"version": __version__, "run_id": str(uuid.uuid4()), "command": list(command), "merged_from": parts}
    )
    merged["settings"]["shard"] = None
    merged["gpus"] = list({gpu["uuid"]: gpu for context in contexts for gpu in context["gpus"]}.values())
    merged["general"] = {
        **merged["general"],
        **describe_hardware(merged["gpus"]),
        "algorithm": algorithm_name(algorithms),
        "specialization_count": sum(context["general"]["specialization_count"] for context in contexts),
    }
    if locks := [context["clock_lock"] for context in contexts if context["clock_lock"]]:
        held = min((lock["held"] for lock in locks), key=(False, None, True).index)
        merged["clock_lock"] = {**locks[0], "held": held}
    environment = merged["environment"]
    for other in (context["environment"] for context in contexts):
        environment["packages"] = other["packages"] | environment["packages"]
        environment["git_dirty"] = other["git_dirty"] or environment["git_dirty"]
        add_builds(merged, other.get("builds", ()))
        add_sources(merged, other.get("sources", {}))
    return redacted_context(merged)


def _unlike_code(inputs: Inputs, *, sharded: bool) -> dict[tuple[str, str], list[str]]:
    """The source files that differ, for each two inputs."""
    first: dict[str, tuple[str, str]] = {}
    unlike: dict[tuple[str, str], list[str]] = {}
    loaded = [(path, run.context["environment"].get("sources", {})) for path, run in inputs]
    first_path, first_digests = loaded[0]
    for path, digests in loaded:
        for name, digest in digests.items():
            if digest is not None and first.setdefault(name, (path, digest))[1] != digest:
                unlike.setdefault((first[name][0], path), []).append(name)
        if sharded and (names := unlike_copies(first_digests, digests)):
            unlike.setdefault((first_path, path), []).extend(names)
    return unlike


def _unlike_machines(inputs: Inputs) -> Iterator[str]:
    """The merged context can name only one of each of these."""
    seen: dict[str, dict[str, str]] = {}
    for path, run in inputs:
        context, environment = run.context, run.context["environment"]
        facts = [
            ("commit", context["general"]["commit_hash"]),
            ("CPU", environment["cpu"] if any(result.device == "cpu" for result in run) else None),
            ("adaptbench", context["adaptbench"]["version"]),
            ("Python", environment["python"]),
            *environment["packages"].items(),
            *(("GPU model", gpu["name"]) for gpu in context["gpus"]),
            *(("driver", gpu["driver_version"]) for gpu in context["gpus"]),
        ]
        for fact, value in facts:
            if value is not None:
                seen.setdefault(fact, {}).setdefault(value, path)
    for fact, paths in seen.items():
        if len(paths) > 1:
            told = "; ".join(f"{value} in {path}" for value, path in paths.items())
            yield f"The runs differ in {fact}: {told}."
