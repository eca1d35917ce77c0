"""The record of a step that was captured."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from adaptbench.record.fields import Count, NonNegative, about


class Touch(Struct, frozen=True):
    """Something that has passed through the cache. A list of these, the oldest first, is its state."""

    operand: Count | None  # its place among the inputs, or None for other data
    bytes: Count
    written: bool


class OperationRecord(TypedDict):
    """Its times, bytes and FLOPs are those of all its calls in one step."""

    op: Annotated[str | None, about("Or a kernel, where the operation is not PyTorch's. Null for a module.")]
    module: Annotated[str | None, about("The class of the innermost module.")]
    shapes: Annotated[list[list[Count]] | None, about("Of its inputs.")]
    dtypes: list[str] | None
    calls: Count
    in_model_secs: NonNegative
    alone_secs: Annotated[NonNegative | None, about("With the cache as the model leaves it.")]
    share_percent: NonNegative
    bytes: Annotated[Count | None, about("For a module, those of its inputs and outputs alone.")]
    flops: NonNegative | None
    ceiling_percent: NonNegative | None
    gain_secs: Annotated[NonNegative | None, about("If each call were one kernel at the ceiling.")]


class CaptureRecord(TypedDict):
    bound: Annotated[Literal["gpu", "host"], about("What the step waits for.")]
    step_secs: Annotated[NonNegative, about("From its start until its work is done.")]
    kernel_secs: Annotated[NonNegative, about("The sum of its kernels; on the host, of its operations.")]
    launches: Count
    operations: Annotated[list[OperationRecord], about("The most time first.")]
    modules: list[OperationRecord]
