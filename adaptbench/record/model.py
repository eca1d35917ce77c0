"""The record's types. The published schema and the checks on a file are both generated from them.

A record is a plain dict. Mark a new key `Added`: loading fills it in for older files, so readers index it. A
`NotRequired` key is written only where it applies. In a run read from another tool's file, any value that the
tool does not record is None, whatever its type here.

After a change, run `python -m adaptbench.record.schema`.
"""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta

from adaptbench.record.capture_model import CaptureRecord
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.fields import Added, Axes, Count, NonNegative, Number, about


class TimeRecord(TypedDict):
    """Per call, after the correction. For uneven calls, each sample is the average of a whole cycle."""

    median: NonNegative
    mean: NonNegative
    q1: NonNegative
    q3: NonNegative
    min: NonNegative
    max: NonNegative
    ci95: Annotated[
        list[NonNegative], Meta(min_length=2, max_length=2), about("The 95% interval of the median.")
    ]
    process_spread: Annotated[
        NonNegative, about("The standard deviation between processes that ci95 assumes."), Added(0.0)
    ]


class ElapsedRecord(TypedDict):
    host: Annotated[NonNegative, about("Wall time.")]
    gpu: Annotated[Number | None, about("The timed launches' sum, after the correction; null for host code.")]


class TemperatureRecord(TypedDict):
    start: Number | None
    end: Number | None


class CallsRecord(TypedDict):
    kernel_calls_per_batch: Count
    ms_per_batch: NonNegative
    batches: Count
    kernel_calls: Count
    warmup_calls: Count
    kernels_per_call: Annotated[
        NonNegative | None,
        about("A graph's count under CUPTI only. Null for host code and for events with the gate off."),
        Added(),
    ]
    gap_secs: Annotated[
        NonNegative | None, about("With several kernels: the pace of empty ones in this process."), Added()
    ]
    reference_secs: Annotated[
        NonNegative | None,
        about("For host code: a fixed loop's time, which shows the core's speed."),
        Added(),
    ]


class UnevenRecord(TypedDict):
    """Some calls do the work of others, so the time is what a call costs on average."""

    averaged_calls: Annotated[Count, about("One cycle; with no rhythm, enough to hold several heavy calls.")]
    periodic: Annotated[bool, about("Whether the heavy calls keep a rhythm.")]
    heavy_percent: Annotated[NonNegative, about("Their share of the calls.")]
    light_secs: Annotated[NonNegative, about("The median of the other calls.")]
    heavy_secs: NonNegative


class MethodRecord(TypedDict):
    """How it was in fact measured, which settings alone do not tell."""

    timer: Literal["events", "graph", "cupti", "host"]
    cache: Literal["read", "write", "hot", "rotate"]
    regime: Literal["burst", "sustained", "free"] | None
    corrected: bool
    gated: bool
    all_streams: Annotated[bool, about("Work left the stream, so all the GPU's streams were timed.")]
    buffer_sets: int | None
    launches_per_sample: Annotated[Count, about("A sample is the mean of this many launches back to back.")]
    backward: Annotated[bool | None, about("The backward pass alone was timed."), Added()]
    restored: Annotated[
        bool | None,
        about("The call changes its own inputs, which were put back before each launch."),
        Added(),
    ]


class CorrectionRecord(TypedDict):
    subtracted_secs: Annotated[NonNegative, about("Taken from every raw sample.")]
    uncertainty_secs: Annotated[NonNegative, about("The 95% half-width of that.")]
    raw_median_secs: NonNegative


class RangeRecord(TypedDict):
    min: NonNegative
    median: NonNegative
    max: NonNegative


class BandRecord(TypedDict):
    min: Number | None
    max: Number | None
    learned: bool


class TelemetryRecord(TypedDict):
    monitored: Annotated[bool, about("Whether NVML gave readings.")]
    temp_celsius: Annotated[RangeRecord | None, about("Before each batch.")]
    sm_clock_mhz: Annotated[RangeRecord | None, about("Measured on the GPU at the end of each batch.")]
    boost_clock_mhz: Number | None
    held_clock_mhz: Annotated[Number | None, about("Where a lock or a cap held the clock."), Added()]
    power_watts: RangeRecord | None
    throttle_reasons: list[str] | None
    throttled_batches: Count
    retaken_batches: Count
    band_celsius: BandRecord | None
    warming_secs: NonNegative
    cooling_secs: NonNegative
    resting_secs: NonNegative
    settling_secs: NonNegative
    other_processes: int | None


class LimitRecord(TypedDict):
    per_second: Annotated[NonNegative, about("Bytes or FLOPs.")]
    source: Literal["measured", "theoretical"]
    percent: Annotated[NonNegative, about("For declared bytes, the time includes any writeback_secs.")]


class CeilingRecord(TypedDict):
    bound: Annotated[Literal["memory", "compute"], about("The limit that binds.")]
    percent: Annotated[NonNegative, about("The share of that limit.")]
    memory: LimitRecord | None
    compute: LimitRecord | None


class EnergyRecord(TypedDict):
    joules_per_call: NonNegative
    joules_per_call_above_idle: NonNegative
    power_watts: NonNegative
    idle_power_watts: NonNegative
    window_secs: NonNegative
    calls: Count


Dimensions = Annotated[list[Count], Meta(min_length=3, max_length=3)]


class LaunchRecord(TypedDict):
    """How a kernel was launched; of several launches, the longest. Null for a copy or a memset."""

    grid: Annotated[Dimensions | None, Added()]
    block: Annotated[Dimensions | None, Added()]
    registers_per_thread: Annotated[Count | None, Added()]
    shared_bytes: Annotated[Count | None, about("Static and dynamic, for each block."), Added()]
    local_bytes: Annotated[Count | None, about("For each thread: spills, and arrays on the stack."), Added()]
    occupancy_percent: Annotated[
        NonNegative | None, about("The most of an SM's warps that it can fill."), Added()
    ]
    code_hash: Annotated[str | None, about("Of its machine code."), Added()]
    launch_hash: Annotated[
        str | None,
        about(
            "Of all its launches' sizes and scalar arguments, or a transfer's bytes. Null if calls differ."
        ),
        Added(),
    ]


class KernelTime(TypedDict):
    name: Annotated[str, about("The whole signature.")]
    launches_per_call: NonNegative
    time_secs: Annotated[
        NonNegative, about("Its total in one call, the median over calls; if uneven, the mean.")
    ]


class KernelRecord(LaunchRecord, KernelTime):
    """One of the kernels that a call launches."""


class CountersRecord(TypedDict):
    """The GPU's own counts for one call."""

    dram_read_bytes: NonNegative | None
    dram_write_bytes: NonNegative | None
    l2_hit_percent: NonNegative | None
    achieved_occupancy_percent: NonNegative | None
    sm_throughput_percent: NonNegative | None
    memory_throughput_percent: NonNegative | None


class RepeatsRecord(TypedDict):
    processes: Count
    rounds: Annotated[
        Count | None,
        about("The short measurements that were pooled."),
        Added(lambda repeats: repeats["processes"]),
    ]
    medians_secs: Annotated[list[NonNegative], about("One for each process.")]
    round_medians_secs: Annotated[
        list[list[NonNegative]],
        about("Each process's rounds."),
        Added(lambda repeats: [[secs] for secs in repeats["medians_secs"]]),
    ]
    degrees_of_freedom: Annotated[NonNegative | None, about("Of the error behind ci95."), Added()]


class WarningRecord(TypedDict):
    code: str
    message: str


class TimelineRecord(TypedDict):
    """One element a batch, in order; of a very long measurement, the latest."""

    at_secs: list[NonNegative]
    time_secs: Annotated[list[NonNegative], about("The batch's mean per call, after the correction.")]
    samples: Annotated[list[Count], about("How many of raw_samples_secs belong to the batch.")]
    temp_celsius: list[Number | None] | None
    sm_clock_mhz: list[Number | None] | None
    power_watts: list[Number | None] | None
    window: Annotated[Count, about("The last this many batches were the stopping window.")]


class BatchRecord(TypedDict):
    """Before the correction. Past 200,000 launches, iterations_ms has one value a sample."""

    batch_ms: NonNegative
    iterations_ms: list[NonNegative]


class GpuIdentity(TypedDict):
    name: str
    uuid: str
    pci_bus_id: str


class CostsRecord(TypedDict):
    """What a call costs besides its GPU time."""

    host_secs: Annotated[NonNegative | None, about("The host's time to launch one call."), Added()]
    loop_secs: Annotated[
        NonNegative | None, about("One call's share of a plain loop: no gate, no sweep."), Added()
    ]
    writeback_secs: Annotated[
        NonNegative | None, about("What its writes left in the L2 cost a later call."), Added()
    ]
    first_call_secs: Annotated[NonNegative | None, about("The first call, compilation included."), Added()]
    peak_memory_bytes: Annotated[
        Count | None, about("The most that a call holds above what was held."), Added()
    ]


class MeasurementRecord(CostsRecord):
    """What the engine writes: all of a result but its identity."""

    device: Annotated[Literal["gpu", "cpu"], about("cpu marks host code, timed by the host's clock.")]
    gpu: Annotated[GpuIdentity | None, about("The GPU that ran it.")]
    time_secs: TimeRecord
    bytes_per_second: Number | None
    items_per_second: Number | None
    flops_per_second: Number | None
    bytes_per_item: Number | None
    items: int | None
    bytes_read: int | None
    bytes_written: int | None
    flops: Number | None
    flops_dtype: Annotated[str | None, about("With several dtypes, the one with the most FLOPs.")]
    noise_timeout: bool
    noise_percent: Annotated[
        Number | None, about("Standard deviation over mean of the window's raw batch times; null with one.")
    ]
    elapsed_secs: ElapsedRecord
    gpu_temp_celsius: TemperatureRecord
    calls: CallsRecord
    uneven: Annotated[UnevenRecord | None, about("Null unless the time is an average."), Added()]
    checked: Annotated[bool, about("Whether a check passed that a wrong kernel would have failed.")]
    calibrated: Annotated[bool | None, about("As in its GPU's calibration; null for host code."), Added()]
    method: MethodRecord
    correction: CorrectionRecord | None
    telemetry: Annotated[TelemetryRecord | None, about("Null for host code.")]
    ceiling: Annotated[CeilingRecord | None, about("Null with no bytes or FLOPs, or no known ceiling.")]
    energy: EnergyRecord | None
    kernels: Annotated[list[KernelRecord] | None, about("By CUPTI, the longest first.")]
    counters: NotRequired[Annotated[CountersRecord | None, about("With --counters.")]]
    capture: NotRequired[Annotated[CaptureRecord, about("By adaptbench capture.")]]
    recorded: NotRequired[Annotated[dict[str, Number | str | bool | None], about("From state.record.")]]
    reference_error: NotRequired[
        Annotated[NonNegative | None, about("With reference=: the largest absolute difference from it.")]
    ]
    relative_error: NotRequired[
        Annotated[
            NonNegative | None, about("With reference=: the errors' root mean square over the values'.")
        ]
    ]
    output_dtype: NotRequired[
        Annotated[str, about("With reference=: where it is narrower than the reference's.")]
    ]
    tie_threshold_percent: NotRequired[
        Annotated[NonNegative, about("In a search: times this close to the best are tied with it.")]
    ]
    host_name: NotRequired[Annotated[str | None, about("The machine that ran it, on a cluster.")]]
    repeats: Annotated[RepeatsRecord | None, about("Where several measurements were pooled.")]
    warnings: list[WarningRecord]
    timeline: TimelineRecord
    raw_samples_secs: Annotated[
        list[NonNegative],
        about("Per call, before the correction, in order; of a very long measurement, an even selection."),
    ]
    batches: NotRequired[Annotated[list[BatchRecord], about("With --output-batches: every batch.")]]


class Identity(TypedDict):
    index: Annotated[Count, about("Position in the whole selection, before sharding.")]
    name: Annotated[str, about("Unique in a run.")]
    meta: Axes


class ResultRecord(Identity, MeasurementRecord):
    """One measured specialization."""

    tags: list[str]
    baseline: Annotated[str | None, about("The name that speed-up is taken over; a baseline names itself.")]
    settings: Annotated[dict[str, Any], about("The settings that differ from the run's.")]


Fault = Literal["shape", "dtype", "values", "conduct", "build", "timeout", "crash"]


class FailureRecord(Identity):
    error: Annotated[str, about("The cause.")]
    traceback: Annotated[str | None, about("The user's own frames.")]
    fault: NotRequired[Annotated[Fault, about("Of a judged candidate, on the workload that showed it.")]]


class SkipRecord(Identity):
    reason: str


class SummaryRecord(TypedDict):
    complete: Annotated[bool, about("False until the run has ended by itself.")]
    noise_timeouts: Count
    elapsed_secs: ElapsedRecord


class RunRecord(TypedDict):
    """A results file."""

    context: ContextRecord
    specializations: list[ResultRecord]
    failures: list[FailureRecord]
    skipped: list[SkipRecord]
    summary: SummaryRecord


Entry = ResultRecord | FailureRecord | SkipRecord
Kind = Literal["specializations", "failures", "skipped"]
KINDS: tuple[Kind, ...] = ("specializations", "failures", "skipped")
