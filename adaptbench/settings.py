"""Every setting, declared once. Flags, keywords, config keys, the record and the docs derive from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from adaptbench import parsers as p
from adaptbench.errors import UsageError, did_you_mean

# What another value of a setting changes: how figures are taken, what is measured, or neither.
Effect = Literal["figures", "selection", "none"]


@dataclass(frozen=True)
class Declaration:
    """How one setting is spelled, parsed and explained."""

    name: str
    default: Any
    parse: p.Parser
    metavar: str  # empty for a switch
    group: str
    help: str
    whole_run: bool  # it makes no sense for one benchmark or for `measure`
    effect: Effect
    adapts: bool  # unless it is given, its default gives way to what suits each benchmark

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


@dataclass(frozen=True)
class _Group:
    title: str
    whole_run: bool = False
    effect: Effect = "figures"

    def __call__(self, default: Any, parse: p.Parser, metavar: str, help: str, **unusual: Any) -> Any:
        usual = {"group": self.title, "whole_run": self.whole_run, "effect": self.effect, "adapts": False}
        return field(
            default=default, metadata=usual | {"parse": parse, "metavar": metavar, "help": help} | unusual
        )


_selection = _Group("Selection", whole_run=True, effect="selection")
_building = _Group("Building", whole_run=True, effect="selection")
_data = _Group("Data")
_method = _Group("Method")
_stopping = _Group("Stopping")
_thermal = _Group("Temperature")
_detail = _Group("Detail")
_output = _Group("Output", whole_run=True, effect="none")
_running = _Group("Running", whole_run=True)
_cluster = _Group("Cluster", whole_run=True, effect="none")

_positive = p.number(0, inclusive=False)
_celsius = p.number(0, 150)

# Five batches are the fewest whose noise means anything, and 0.03 ms holds a launch cycle of short kernels.
_BRIEF: dict[str, Any] = {
    "min_secs": 0.0,
    "batch_window_size": 5,
    "min_gpu_ms_per_batch": 0.03,
    "noise_timeout_secs": 1.0,
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "primbench": {
        "cache": "write",
        "correction": False,
        "regime": "free",
        "min_gpu_ms_per_batch": 10.0,
        "min_secs": 1.0,
        "noise_tolerance_percent": 1.0,
        "min_gpu_temp": 50.0,
        "max_gpu_temp": 60.0,
    },
    "cutlass": {
        "cache": "rotate",
        "regime": "sustained",
        "warmup_secs": 3.0,
        "min_launches": 1000,
        "cooldown_secs": 1.0,
    },
}


@dataclass(frozen=True)
class Settings:
    """The resolved settings of a run or of one benchmark. Build it with `resolve`."""

    filter: str | None = _selection(None, p.regex, "REGEX", "Run the specializations whose name has a match.")
    tag: tuple[str, ...] = _selection((), p.strings, "TAG", "Run the benchmarks with this tag. Repeatable.")
    axis: tuple[str, ...] = _selection(
        (), p.strings, "NAME=VALUES", "Override an axis: n=1024,4096 or n=2^10..2^20. Repeatable."
    )
    shard: str | None = _selection(None, p.shard, "I/N", "Run share I of N, counted from 1; see merge.")

    nvcc_flags: tuple[str, ...] = _building(
        (), p.strings, "FLAGS", 'More flags for nvcc, as in "-DTILE=64 --use_fast_math". Repeatable.'
    )
    include_dir: tuple[str, ...] = _building((), p.strings, "DIR", "A folder of headers. Repeatable.")

    size: int = _data(128 << 20, p.size, "BYTES", "The input size, as state.size. Takes KiB, MiB and GiB.")
    seed: int = _data(42, p.integer(0), "N", "The seed of state.seed and state.rng.")

    preset: str = _method(
        "default", p.choice(*PRESETS), "NAME", "A set of defaults: default, primbench or cutlass."
    )
    cache: str = _method(
        "read",
        p.choice("read", "write", "hot", "rotate"),
        "MODE",
        "Before each launch: read (a clean sweep of the L2), write (256 MiB), hot (nothing) or rotate "
        "(the default with buffers=).",
        adapts=True,
    )
    hot: bool = _method(False, p.boolean, "", "Leave the cache warm: the same as --cache hot.")
    timer: str = _method(
        "events",
        p.choice("events", "graph", "cupti"),
        "TIMER",
        "events, graph (captured replays) or cupti (CUPTI's timestamps, by kernel).",
    )
    regime: str = _method(
        "burst",
        p.choice("burst", "sustained", "free"),
        "REGIME",
        "burst (at the boost clock), sustained (once power and clock have settled) or free (neither).",
    )
    correction: bool = _method(True, p.boolean, "", "Measure the events' own cost and subtract it.")
    sync: bool = _method(
        False, p.boolean, "", "Do not block the stream, so that the time includes the host's."
    )
    restore: bool = _method(
        True, p.boolean, "", "Put back, before each launch, the inputs that a call changes in place."
    )
    stream_blocking_timeout_secs: float = _method(
        10.0, _positive, "SECS", "The longest that the gate may block the stream."
    )
    warmup_launches: int | None = _method(
        None, p.integer(1), "N", "Untimed launches first. By default 3, or fewer of a slow kernel."
    )
    warmup_secs: float = _method(0.0, p.number(0), "SECS", "Go on with the warm-up for at least this long.")

    noise_tolerance_percent: float = _stopping(
        2.0,
        _positive,
        "PERCENT",
        "Measure until the 95% interval is within this. Each round ends once its window's noise is under it.",
    )
    batch_window_size: int = _stopping(
        10, p.integer(2, 100_000), "N", "The number of latest batches that noise is taken over."
    )
    min_gpu_ms_per_batch: float = _stopping(
        0.1,
        _positive,
        "MS",
        "Double the launches in a batch until it holds this much timed work.",
        adapts=True,
    )
    max_gpu_ms_per_batch: float = _stopping(
        10.0, _positive, "MS", "While noise stays high, go on doubling the batch up to this."
    )
    min_secs: float = _stopping(0.015, p.number(0), "SECS", "Measure for at least this long.")
    min_launches: int = _stopping(1, p.integer(1), "N", "Time at least this many launches.")
    noise_timeout_secs: float = _stopping(
        10.0, _positive, "SECS", "Flag a result that cannot meet the tolerance in this time."
    )
    launches: int | None = _stopping(
        None, p.integer(1, 10_000_000), "N", "Time exactly this many launches, as collectives need."
    )
    timeout_secs: float = _stopping(
        600.0,
        _positive,
        "SECS",
        "Fail a specialization that takes longer than this, set-up included.",
        effect="none",
    )

    min_gpu_temp: float | None = _thermal(None, _celsius, "CELSIUS", "Warm the GPU to this before a batch.")
    max_gpu_temp: float | None = _thermal(None, _celsius, "CELSIUS", "Let it cool to this before a batch.")
    max_warming_secs: float = _thermal(
        60.0, _positive, "SECS", "Give up warming after this long.", effect="none"
    )
    max_cooling_secs: float = _thermal(
        60.0, _positive, "SECS", "Give up cooling after this long.", effect="none"
    )
    cooldown_secs: float = _thermal(0.0, p.number(0), "SECS", "Rest this long after each specialization.")

    output_batches: bool = _detail(False, p.boolean, "", "Add Primbench's batches array to the record.")
    trace_kernels: bool = _detail(
        True,
        p.boolean,
        "",
        "Record each call's kernels after its timing. ab.measure does so only if asked.",
        effect="none",
    )
    counters: bool = _detail(
        False, p.boolean, "", "Also read the GPU's counters: DRAM bytes, L2 hits, occupancy and throughput."
    )
    energy: bool = _detail(False, p.boolean, "", "Also measure joules a call. Takes about 3 s more each.")

    json_out: str = _output("results.json", p.path, "PATH", "Where the JSON goes; - is standard output.")
    csv_out: str | None = _output(None, p.path, "PATH", "Also write CSV here.")
    spaces_per_indent: int = _output(4, p.integer(0, 16), "N", "The JSON's indent; 0 is one line.")
    strict: bool = _output(False, p.boolean, "", "Exit 1 if there is any warning.")

    dry: bool = _running(False, p.boolean, "", "Write the files, but run nothing.")
    repeat: int | None = _running(
        None,
        p.integer(1, 1000),
        "N",
        "Measure in N fresh processes. By default, as many as the tolerance calls for; 1 is a single round.",
        adapts=True,
    )
    isolate: bool = _running(False, p.boolean, "", "Give each specialization a fresh process.", effect="none")
    resume: bool = _running(
        False, p.boolean, "", "Go on from the unfinished run in --json-out.", effect="none"
    )
    devices: str | None = _running(
        None, p.devices, "LIST", "Spread the run over GPUs: 0,1 or all.", effect="none"
    )
    lock_clocks: str | int | None = _running(
        None, p.clock, "MHZ|base|max", "Lock the SM clock for the run. Needs root; untested on hardware."
    )
    in_process: bool = _running(False, p.boolean, "", "Use no worker process, for debuggers.", effect="none")
    profile: bool = _running(
        False, p.boolean, "", "Launch each specialization once for ncu or Nsight Systems, and time nothing."
    )

    cluster: str | None = _cluster(
        None, p.path, "ADDRESS", "Spread the run over a Dask cluster: its scheduler's address or file."
    )
    cluster_files: tuple[str, ...] = _cluster(
        (), p.strings, "PATH", "Also send this file or folder to the workers. Repeatable."
    )
    cluster_gpu: str | None = _cluster(None, p.regex, "REGEX", "Use the GPUs whose name has a match.")
    cluster_mixed: bool = _cluster(False, p.boolean, "", "Use unlike models of GPU or CPU in one run.")
    cluster_wait_secs: float | None = _cluster(
        None,
        p.number(0),
        "SECS",
        "Wait this long for the scheduler, and for a worker. By default 5 at the start, and 60 later.",
    )

    # The names that the user or a preset chose, where a default would otherwise adapt.
    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    def as_record(self) -> dict[str, Any]:
        """Every setting as JSON values."""
        values = {name: getattr(self, name) for name in DECLARATIONS}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def brief(self) -> "Settings":
        """For a round that is one of many, or that must be quick. What the user chose stays."""
        return replace(self, **{name: value for name, value in _BRIEF.items() if name not in self.given})

    def with_given(self, **changes: Any) -> "Settings":
        """As if the user had chosen these."""
        return replace(self, **changes, given=self.given.union(changes))

    def adaptive(self) -> list[str]:
        """The settings that were left to adapt to each benchmark."""
        return [name for name, declared in DECLARATIONS.items() if declared.adapts and name not in self.given]

    def differences(self, run: "Settings") -> dict[str, Any]:
        """The settings of this benchmark that differ from the run's."""
        if self == run:  # the usual case, and it is asked for every round
            return {}
        theirs = run.as_record()
        return {name: value for name, value in self.as_record().items() if value != theirs[name]}


DECLARATIONS = {f.name: Declaration(f.name, f.default, **f.metadata) for f in fields(Settings) if f.metadata}
JUDGING_TIMEOUT_SECS = 180.0  # with no sign of life: twice what nvcc takes for an extension of PyTorch
# The judge picks its own method, since each call waits for the referee.
FOR_JUDGING = {name for name, d in DECLARATIONS.items() if d.group in ("Temperature", "Output", "Cluster")}
FOR_JUDGING |= {
    "filter",
    "timeout_secs",
    "trace_kernels",
    "counters",
    "repeat",
    "resume",
    "devices",
    "lock_clocks",
}


def settings_that_must_match(values: Mapping[str, Any]) -> dict[str, Any]:
    """The recorded settings that all parts of one run must share. A later release's are taken to count."""
    free = {name for name, declared in DECLARATIONS.items() if declared.effect == "none"}
    return {name: value for name, value in values.items() if name not in free}


def validate(values: Mapping[str, Any], *, flags: bool = False, whole_run: bool = True) -> dict[str, Any]:
    """Check one layer of settings and return its canonical values.

    Messages spell names as flags if `flags`. Without `whole_run`, only one benchmark's settings pass.
    """
    layer = {}
    for name, value in values.items():
        declared = DECLARATIONS.get(name)
        if declared is None:
            raise UsageError(f"Unknown setting {name!r}.{did_you_mean(name, DECLARATIONS)}")
        if declared.whole_run and not whole_run:
            raise UsageError(
                f"{name} applies to a whole run: give it as {declared.flag} or in [tool.adaptbench]."
            )
        unset = value is None and declared.default is None
        layer[name] = None if unset else p.parse(declared.flag if flags else name, declared.parse, value)
    if "hot" in layer and "cache" in layer and layer["hot"] != (layer["cache"] == "hot"):
        raise UsageError(f"hot={layer['hot']} contradicts cache={layer['cache']!r}: give one of them.")
    return layer


def resolve(*layers: Mapping[str, Any]) -> Settings:
    """Combine validated layers, weakest first (config file, decorator, flags), over their preset."""
    chosen: dict[str, Any] = {}
    for layer in layers:
        chosen |= layer
        if layer.get("hot"):
            chosen["cache"] = "hot"
        elif "hot" in layer and chosen.get("cache") == "hot":
            del chosen["cache"]
    values = PRESETS[chosen.get("preset", "default")] | chosen
    values["hot"] = values.get("cache") == "hot"
    settings = Settings(**values, given=frozenset(values))
    _check_together(settings)
    return settings


def _check_together(s: Settings) -> None:
    if s.min_gpu_temp is not None and s.max_gpu_temp is not None and s.min_gpu_temp > s.max_gpu_temp:
        raise UsageError(
            f"The band is upside down: --min-gpu-temp {s.min_gpu_temp:g} is above "
            f"--max-gpu-temp {s.max_gpu_temp:g}."
        )
    if s.in_process and (s.isolate or (s.repeat or 1) > 1):
        flag = "--isolate" if s.isolate else "--repeat"
        raise UsageError(f"{flag} needs fresh processes, so it cannot go with --in-process.")
    if s.in_process and s.devices is not None and not s.devices.isdigit():
        raise UsageError("Several GPUs need a worker each, so --devices cannot go with --in-process.")
    if s.cluster is not None and (s.in_process or s.profile):
        flag = "--in-process" if s.in_process else "--profile"
        raise UsageError(f"{flag} measures in this process, so it cannot go with --cluster.")
    if s.cluster is not None and s.lock_clocks is not None:
        raise UsageError("--lock-clocks cannot go with --cluster. Lock the clocks as the workers start.")
    if s.resume and (s.dry or s.profile):
        raise UsageError("--resume cannot go with --dry or --profile, which measure nothing.")
