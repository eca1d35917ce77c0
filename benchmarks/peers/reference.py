"""The reference: CUPTI's timestamps, through cupti-python. It shares no code with adaptbench."""

import time
from collections.abc import Callable
from typing import Any

import cupy
import torch
from cupti import cupti

from benchmarks.launching import bind, l2_bytes, reading
from benchmarks.peers.spans import GATE, GATE_LIMIT_NS, SWEEP, Record, midmean, spans_ns

KINDS = (cupti.ActivityKind.CONCURRENT_KERNEL, cupti.ActivityKind.MEMCPY, cupti.ActivityKind.MEMSET)
PEERS_FLUSH_BYTES = 256 << 20  # Triton's and Primbench's
BURST, REST_SECS = 5, 0.002  # short bursts keep heavy kernels clear of the power cap


class Reference:
    """Traces from its creation on, which slows every launch: give it a process of its own."""

    def __init__(self) -> None:
        self._records: list[Record] = []
        flag = torch.ones(1, dtype=torch.int32, pin_memory=True)
        self._flag = flag.numpy()
        self._gate = bind(GATE, flag, GATE_LIMIT_NS)
        sweep, mark = reading(SWEEP, 2 * l2_bytes()), reading(SWEEP, 16)
        buffer = torch.zeros(PEERS_FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")

        def memset(nbytes: int) -> Callable[[], object]:
            return lambda: cupy.cuda.runtime.memsetAsync(buffer.data_ptr(), 0, nbytes, 0)

        # Each tool's own way to clear the cache. The mark tells a flush's records from a call's.
        self._flushes = {
            "none": [],
            "read": [sweep],
            "triton": [mark, buffer.zero_],
            "nvbench": [mark, memset(l2_bytes())],
            "primbench": [mark, memset(PEERS_FLUSH_BYTES)],
        }
        torch.cuda.synchronize()
        cupti.activity_register_callbacks(lambda: (8 << 20, 0), self._receive)
        for kind in KINDS:
            cupti.activity_enable(kind)
        # The first two are loaded while no gate is shut, and the third brings the clocks up.
        for launch in (self._gate, sweep, bind("spin_ns", 100_000_000)):
            launch()
        self._take()

    def measure(self, call: Callable[[], object], flush: str = "read", samples: int = 100) -> dict[str, Any]:
        for _ in range(3):
            call()
        self._take()
        for sample in range(samples):
            if sample % BURST == 0:
                time.sleep(REST_SECS)
            self._launch(call, flush)
        records = self._take()
        spans = spans_ns(records)
        if len(spans) < samples / 2:
            raise RuntimeError(f"{len(spans)} of {samples} calls were traced, in {len(records)} records.")
        return {"secs": midmean(spans) * 1e-9, "spans_ns": spans}

    def _launch(self, call: Callable[[], object], flush: str) -> None:
        for step in self._flushes[flush]:
            step()
        self._flag[0] = 0
        try:
            self._gate()
            call()
        finally:
            self._flag[0] = 1
        torch.cuda.synchronize()

    def _receive(self, activities: list[Any]) -> None:
        for activity in activities:
            if activity.kind in KINDS:
                name = activity.name if activity.kind == KINDS[0] else "memory"
                self._records.append((int(activity.start), int(activity.end), name))

    def _take(self) -> list[Record]:
        torch.cuda.synchronize()
        cupti.activity_flush_all(1)
        records, self._records = self._records, []
        return records
