"""The candidate as the referee sees it: a call in another process."""

from adaptbench.checking.arrays import Array
from adaptbench.record.model import Fault
from adaptbench.sources.judging import layout as lay
from adaptbench.sources.judging.channel import Call, Channel, Described, LookAgain, Returned
from adaptbench.sources.judging.stage import Stage
from adaptbench.text import counted

_SAMPLE = 1 << 16  # elements, by which two outputs are taken for the same


class Wrong(BaseException):
    """It is no Exception, so that no trial takes it for a refusal."""

    def __init__(self, fault: Fault, cause: str, inputs: str, *details: str) -> None:
        self.fault = fault
        sentences = (f"{text[0].upper()}{text[1:].rstrip('.')}." for text in (cause, *details))
        super().__init__("\n".join((*sentences, f"That was on {inputs}.")))


class Remote:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.has_timed_all = False
        self._samples: list[Array] = []  # of the latest outputs, and of those before
        self._earlier: list[Array] = []
        self.changed_inputs: list[int] = []  # by the latest call

    def call(self, stage: Stage, layout: lay.Layout, order: Call) -> None:
        """Its outputs are then the stage's."""
        stage.hand_out()
        self._channel.send(order)
        returned: Returned = self._channel.receive()
        self.has_timed_all |= returned.is_last
        has_written = stage.has_written_to_inputs()
        if where := stage.stray_write(has_written):
            raise Wrong("conduct", f"it writes outside its arrays, just {where}", stage.origin)
        if order.may_refuse and not returned.outputs:
            self.changed_inputs, self._earlier = [], []
            return
        if found := _unlike(returned.outputs, layout.described):
            raise Wrong(*found, stage.origin)
        self.changed_inputs = stage.changed_inputs() if has_written else []
        self._sample(stage)

    @property
    def is_as_before(self) -> bool:
        """Whether the latest call's outputs are those of the call before."""
        return bool(self._earlier) and all(map(Array.has_bits_of, self._earlier, self._samples))

    def is_still_writing(self, stage: Stage) -> bool:
        self._channel.send(LookAgain())
        self._channel.receive()
        self._sample(stage)
        return not self.is_as_before

    def _sample(self, stage: Stage) -> None:
        self._earlier = self._samples
        self._samples = [lay.memory_of(output).thinned(_SAMPLE).copy() for output in stage.outputs]


def _unlike(outputs: list[Described], wanted: list[Described]) -> tuple[Fault, str] | None:
    if len(outputs) != len(wanted):
        return "shape", f"it returns {counted(len(outputs), 'output')}, and the reference {len(wanted)}"
    for number, (own, theirs) in enumerate(zip(outputs, wanted, strict=True)):
        name = f"output {number}" if len(wanted) > 1 else "its output"
        if not lay.is_plain(own):
            return "conduct", f"{name} is a {own.kind} and no plain tensor, so its work may be left for later"
        if own.device != theirs.device:
            return "conduct", f"{name} is on the device {own.device}, and the reference's on {theirs.device}"
        if own.shape != theirs.shape:
            return "shape", f"{name} has the shape {own.shape}, and the reference's has {theirs.shape}"
        if own.dtype != theirs.dtype:
            return "dtype", f"{name} has the dtype {own.dtype}, and the reference's has {theirs.dtype}"
    return None
