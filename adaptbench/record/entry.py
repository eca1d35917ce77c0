"""One specialization's entry in the record, and the figures that follow from its median."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from adaptbench.record.model import KINDS, Entry, Kind, MeasurementRecord, ResultRecord, RunRecord


def entry(
    body: Mapping[str, Any],
    *,
    index: int,
    name: str,
    meta: Mapping[str, Any],
    tags: Iterable[str] = (),
    baseline: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> ResultRecord:
    """Give a measurement its identity."""
    identity = {"index": index, "name": name, "meta": dict(meta), "tags": list(tags), "baseline": baseline}
    return cast(ResultRecord, identity | {"settings": dict(settings or {})} | dict(body))


def entries_of(run: RunRecord) -> Iterator[tuple[Kind, Entry]]:
    for kind in KINDS:
        entries: Iterable[Entry] = run[kind]
        yield from ((kind, entry) for entry in entries)


def declared_bytes(entry: MeasurementRecord) -> float | None:
    return _total(entry["bytes_read"], entry["bytes_written"])


def counted_bytes(entry: MeasurementRecord) -> float | None:
    counters = entry.get("counters")
    return _total(counters["dram_read_bytes"], counters["dram_write_bytes"]) if counters else None


def moved_bytes(entry: MeasurementRecord) -> float | None:
    """What the bandwidth rests on. The user's word comes first, since only useful bytes should count."""
    declared = declared_bytes(entry)
    return counted_bytes(entry) if declared is None else declared


def _total(read: float | None, written: float | None) -> float | None:
    return None if read is None and written is None else (read or 0) + (written or 0)


def rates(entry: MeasurementRecord) -> None:
    """Derive throughput and the share of the ceiling from the median, in place."""
    median = entry["time_secs"]["median"]
    moved = moved_bytes(entry)

    def per_second(count: float | None) -> float | None:
        return count / median if count is not None and median > 0 else None

    entry["bytes_per_second"] = per_second(moved)
    entry["items_per_second"] = per_second(entry["items"])
    entry["flops_per_second"] = per_second(entry["flops"])
    entry["bytes_per_item"] = moved / entry["items"] if moved is not None and entry["items"] else None
    entry["ceiling"] = _share_of(entry["ceiling"] or {}, entry)


def _memory_rate(entry: MeasurementRecord) -> float | None:
    """Declared bytes that were left in the L2 have yet to reach the memory, which takes the write-back."""
    rate, secs, writeback = entry["bytes_per_second"], entry["time_secs"]["median"], entry["writeback_secs"]
    return rate * secs / (secs + writeback) if rate and writeback and declared_bytes(entry) else rate


def _share_of(limits: Mapping[str, Any], entry: MeasurementRecord) -> Any:
    shares = {
        kind: limits[kind] | {"percent": 100 * rate / limits[kind]["per_second"]}
        for kind, rate in (("memory", _memory_rate(entry)), ("compute", entry["flops_per_second"]))
        if limits.get(kind) and rate
    }
    if not shares:
        return None
    # The limit that is nearest to being met is the one that sets the least possible time.
    bound = max(shares, key=lambda kind: shares[kind]["percent"])
    return {"bound": bound, "percent": shares[bound]["percent"], "memory": None, "compute": None} | shares
