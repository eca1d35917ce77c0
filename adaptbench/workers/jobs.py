"""What a worker is asked to measure, and how that can turn out. All of it is plain data."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from adaptbench.engine.checking import Depth
from adaptbench.engine.progress import Listener
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.record.context_model import BuildRecord
from adaptbench.record.model import Fault
from adaptbench.settings import Settings
from adaptbench.suite.selection import Declared

# A whole measurement; one of many short ones; a search's first look at a configuration; its later ones;
# calls that are not timed; calls that are traced too, after which their process should time nothing;
# and work beside the measuring, in a process that never times anything.
RoundKind = Literal["whole", "short", "screening", "final", "rehearsal", "trace", "aside"]


class Source(Protocol):
    """Where cases come from. It is small and hashable, and is opened where they are measured."""

    def preload(self) -> frozenset[str]:
        """The third-party modules that a fork server may import ahead."""

    def open(self) -> "OpenSource": ...


class OpenSource(Protocol):
    def declared(self) -> list[Declared]: ...

    def measure(self, job: "Job", listener: Listener, correction: SharedCorrection | None) -> "Outcome":
        """The user's exceptions and the engine's pass through."""


class Case(Struct, frozen=True, eq=False):
    """A specialization without its function."""

    source: Source
    index: int  # in the whole selection, before sharding
    name: str
    meta: dict[str, Any]
    device: str
    settings: Settings
    tags: tuple[str, ...] = ()
    baseline: str | None = None
    options: dict[str, Any] = {}
    tie_threshold_percent: float | None = None  # in a search


class Capturing(Struct, frozen=True):
    folder: str | None  # for its problems
    real_weights: bool


class Job(Struct, frozen=True):
    """One round, with all that it needs."""

    case: Case
    kind: RoundKind
    settings: Settings  # the case's, with this round's rule for when to stop
    extras: bool = False  # whether the other costs are measured, and the kernels traced
    depth: Depth = "full"  # of the checks. The loop sets it.
    seed: int | None = None  # of the memory that is held meanwhile, so that the buffers lie elsewhere
    search: str | None = None  # The rounds of one search share a correction and a queue of compilations.
    may_defer: bool = False  # whether what is not compiled yet waits in that queue
    capture: Capturing | None = None  # The callable is a model's step, to be taken apart after its timing.


class LoadedCode(Struct):
    """What a process has loaded so far."""

    packages: dict[str, str] = {}
    builds: list[BuildRecord] = []
    sources: dict[str, str | None] = {}


class _Outcome(Struct, tag=True, kw_only=True):
    process: int = 0  # its id
    secs: float = 0.0  # set-up included, the process's start not
    needs_restart: bool = False  # this round has left the process unfit to measure in
    is_worn: bool = False  # it should make way too, but through no fault of this case
    is_replaceable: bool = True  # whether a new process can take this one's place
    left_behind: list[str] = []  # in words, what could change the next figure
    code: LoadedCode | None = None


class Measured(_Outcome):
    time_secs: float
    body: Any = None  # a MeasurementRecord, unless the source keeps its batches and writes them down itself
    waited_secs: float = 0.0  # for the card to come into its band, which no time limit counts


class Skipped(_Outcome):
    reason: str


class Failed(_Outcome):
    error: str
    traceback: str | None = None
    band_failed: bool = False
    is_wrong: bool = False  # The kernel gave a wrong answer, or ended the CUDA context.
    fault: Fault | None = None  # of a judged candidate


class NeedsCompile(_Outcome):
    """It needs a compilation, which has been queued."""


class Launched(_Outcome):
    """For a profiler, a trace or a rehearsal to see, and not timed."""

    kernels: list[Any] = []  # KernelRecords


Outcome = Measured | Skipped | Failed | NeedsCompile | Launched


def cause(outcome: Outcome) -> str:
    """The first line of the error, or of the reason for the skip."""
    text = (
        outcome.error
        if isinstance(outcome, Failed)
        else outcome.reason
        if isinstance(outcome, Skipped)
        else ""
    )
    return text.strip().partition("\n")[0].rstrip(".")


class Worker(Protocol):
    def prepare(self, case: Case) -> None:
        """Do ahead what `run` would have to do first, such as start a process. `run` reports any error."""

    def run(self, job: Job, listener: Listener) -> Outcome: ...

    def compile(self, secs: float, settings: Settings) -> None:
        """Compile side by side what jobs have deferred, giving up after `secs`."""

    def restart(self, *, new_python: bool = False) -> None:
        """Give the next job a fresh process: a fork, or a `new_python` with other addresses and hashes."""

    def end_processes(self) -> None:
        """Give up all that it holds of the GPU, until the next job."""
