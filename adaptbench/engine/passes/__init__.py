"""Extra passes: more figures of a callable, taken after its timing. Each is one function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from adaptbench.analysis.cycles import Cycle
from adaptbench.engine.progress import Listener
from adaptbench.engine.protocols import Card, Clock, Timer
from adaptbench.record.warning import ResultWarning


@dataclass(frozen=True)
class Timed:
    """A callable whose timing has ended. Its timer now only launches."""

    timer: Timer
    card: Card
    clock: Clock
    listener: Listener
    secs: float  # the result
    raw_secs: float  # the median of the samples, with nothing subtracted
    call_secs: float  # about how long one call keeps the host or the GPU busy
    cycle: Cycle | None = None  # if its calls are uneven


@dataclass(frozen=True)
class Findings:
    figures: dict[str, Any] = field(default_factory=dict)  # by the record's keys
    warnings: list[ResultWarning] = field(default_factory=list)


ExtraPass = Callable[[Timed], Findings]
