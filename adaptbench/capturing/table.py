"""From a step's calls to its rows, by operation and by module."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from adaptbench.capturing.calls import Call, Kind, Scope
from adaptbench.capturing.counting import name_of
from adaptbench.capturing.devices import Device
from adaptbench.grouping import grouped
from adaptbench.record.capture_model import OperationRecord
from adaptbench.record.kernels import short_names

OUTSIDE = "[outside PyTorch's operations]"


class _Work(NamedTuple):
    """What one kernel could do in place of some calls."""

    calls: list[Call]
    nbytes: int | None  # None where they are not all known


class Table:
    def __init__(self, calls: Sequence[Call], device: Device) -> None:
        """The calls that did any work."""
        self._device, self._total_secs = device, sum(call.secs for call in calls)
        self._calls = [part for call in calls for part in _parts(call)]
        names = list({piece.name: None for call in calls for piece in call.pieces if piece.name})
        self._labels = dict(zip(names, short_names(names), strict=True))
        self._readers: dict[int, set[Scope | None]] = defaultdict(set)
        for call in calls:
            for use in call.inputs:
                self._readers[use.storage].add(call.scope)

    def by_operation(self) -> list[OperationRecord]:
        groups = grouped(self._calls, lambda call: (call.kind or call.pieces[0].name, _module(call)))
        works = ([_Work([call], call.nbytes if call.kind else None) for call in group] for group in groups)
        return _ranked(self._row(own, self._label(own[0].calls[0]), own[0].calls[0].kind) for own in works)

    def by_module(self) -> list[OperationRecord]:
        """Each has its own operations, and not those of the modules within it."""
        visits = grouped(self._calls, lambda call: (call.scope or call, call.is_backward))
        works = [_Work(calls, self._fused_bytes(calls)) for calls in visits]
        return _ranked(
            self._row(own, None, None) for own in grouped(works, lambda work: _module(work.calls[0]))
        )

    def _row(self, works: list[_Work], label: str | None, kind: Kind | None) -> OperationRecord:
        calls = [call for work in works for call in work.calls]
        secs, operands = sum(call.secs for call in calls), kind.operands if kind else ()
        alone = [call.kind.alone_secs if call.kind else None for call in calls]
        least = list(map(self._least_secs, works))
        is_counted, has_ceiling = all(work.nbytes is not None for work in works), None not in least
        gains = (self._gain_secs(work, least_secs) for work, least_secs in zip(works, least, strict=True))
        return {
            "op": label,
            "module": _module(calls[0]),
            "shapes": [list(operand.shape) for operand in operands] if kind else None,
            "dtypes": [str(operand.dtype).removeprefix("torch.") for operand in operands] if kind else None,
            "calls": len(works),
            "in_model_secs": secs,
            "alone_secs": None if None in alone else sum(filter(None, alone)),
            "share_percent": 100 * secs / (self._total_secs or 1),
            "bytes": sum(work.nbytes or 0 for work in works) if is_counted else None,
            "flops": sum(_flops(calls).values()) or None,
            # Operands that are in the L2 come faster than the memory could bring them.
            "ceiling_percent": min(100 * sum(filter(None, least)) / secs, 100)
            if has_ceiling and secs
            else None,
            "gain_secs": sum(gains) if has_ceiling else None,
        }

    def _least_secs(self, work: _Work) -> float | None:
        kinds = (call.kind for call in work.calls)
        is_known = all(kind and kind.is_pytorchs and kind.flops is not None for kind in kinds)
        return self._device.least_secs(work.nbytes or 0, _flops(work.calls)) if is_known else None

    def _gain_secs(self, work: _Work, least_secs: float | None) -> float:
        """One kernel at the ceiling, in place of all of theirs and the gaps between those."""
        device, pieces = self._device, [piece for call in work.calls for piece in call.pieces]
        now_secs = sum(piece.secs for piece in pieces) + (len(pieces) - 1) * device.gap_secs
        return max(now_secs - device.launch_secs - (least_secs or 0.0), 0.0)

    def _fused_bytes(self, calls: list[Call]) -> int | None:
        """Without what they make only for one another, or for their own backward pass."""
        if not all(call.kind for call in calls):
            return None
        made = {storage for call in calls for storage in call.made}
        uses = [use for call in calls for use in (*call.inputs, *call.outputs)]
        inner = {storage for storage in made if self._readers[storage] == {calls[0].scope}}
        inner &= {use.storage for use in uses if use.is_read} if calls[0].is_backward else inner
        inner -= {use.storage for use in calls[-1].outputs}
        read = {use.view: use.nbytes for use in uses if use.is_read and use.storage not in made}
        written = {use.view: use.nbytes for use in uses if use.is_written and use.storage not in inner}
        return sum(read.values()) + sum(written.values())

    def _label(self, call: Call) -> str:
        if call.kind and (call.kind.is_pytorchs or not call.pieces[0].name):
            operation = call.kind.operation
            return (
                name_of(operation) if call.kind.is_pytorchs else f"{operation.namespace}.{name_of(operation)}"
            )
        return " + ".join(dict.fromkeys(self._labels.get(piece.name, OUTSIDE) for piece in call.pieces))


def _parts(call: Call) -> list[Call]:
    """Each kernel of no known operation stands for itself."""
    return (
        [call] if call.kind else [Call(call.scope, call.is_backward, pieces=[piece]) for piece in call.pieces]
    )


def _module(call: Call) -> str | None:
    return call.scope.name + " (backward)" * call.is_backward if call.scope else None


def _flops(calls: Iterable[Call]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for call in calls:
        total.update(call.kind.flops if call.kind else None)
    return dict(total)


def _ranked(rows: Iterable[OperationRecord]) -> list[OperationRecord]:
    return sorted(rows, key=lambda row: -row["in_model_secs"])
