"""The checks of one round: when each has its turn, and the state in which they leave the user's arrays."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from adaptbench.checking.arrays import Array
from adaptbench.checking.by_own_check import ByOwnCheck
from adaptbench.checking.by_reference import ByReference
from adaptbench.checking.held import Held, held_by
from adaptbench.checking.inputs import Inputs
from adaptbench.checking.leftovers import Leftovers
from adaptbench.checking.originals import Originals
from adaptbench.checking.probe import RAISED, Probe
from adaptbench.checking.reference import Reference
from adaptbench.checking.trials import Trials
from adaptbench.engine.checking import Checks, Depth, failing
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.task import BoundCallable, Task
from adaptbench.errors import WrongAnswer, is_out_of_memory
from adaptbench.frameworks.ranks import has_other_ranks
from adaptbench.record.likeness import WEAK_CHECK
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

# So many calls in a row meet a fault of one call in ten 99.4% of the time.
CALLS = 48
# The most time for those calls, and for judging them.
_LIMITS_SECS = {"brief": (0.01, 0.01), "full": (2.0, 0.25)}
_CALLS_FOR_EACH_LAUNCH = 10  # under `launches`, where the clock must not decide
_TIMING_FOR_EACH_CHECK = 3  # So checks between batches take a quarter of the time at most.

_LATER = "after the timed launches began, though it passed after the first"
_NO_ROOM = (
    "The answers were right, but memory had no room for the trials which show that a wrong one would have "
    "failed. Check a smaller size too."
)
_RANDOM = "The upstream gradient is random, so compare the gradients by reference=."
_RACE = "The kernel may have a race, or count on what an earlier call left."


class RoundChecks(Checks):
    def __init__(
        self, task: Task, bound: BoundCallable, settings: Settings, on_gpu: bool, depth: Depth
    ) -> None:
        """Make it with `bind`."""
        self.name: str | None = None  # for messages, where there are rivals
        self._task, self._bound, self._settings = task, bound, settings
        self._on_gpu, self._depth = on_gpu, depth
        self._inputs = task.inputs if isinstance(task.inputs, Inputs) else None
        self._checkers: list[ByOwnCheck | ByReference] = []
        self._leftovers = Leftovers(Originals())
        self._leaves: list[Any] = []  # that have no gradient yet
        self._checked: list[Array] = []  # what the check and the reference read
        self._probe: tuple[Probe, Generator[None, object, None]] | None = None  # while it lasts
        self._wrong: WrongAnswer | None = None  # It waits for the probe, or a table could be left empty.
        self._has_raised = self._has_had_a_turn = False
        self._figures: dict[str, Any] = {}
        self._verified_turn = 0  # the launches so far, when the last of them was verified or undone
        self._due_at = 0.0

    def start(self) -> None:
        self._bound.stays_on_first_set = True
        if self._settings.restore or self._task.check or self._task.reference:
            self._take_in_arguments()

    def after_warm_up_call(self, number: int) -> bool:
        returned = RAISED if self._has_raised else self._bound.latest_outputs()
        self._has_raised, self.may_have_allocated = False, self._probe is not None
        if number == 1:
            self._after_first_call(returned)
        if self._probe:
            try:
                self._probe[1].send(None if number == 1 else returned)
                self.may_have_allocated = True
            except StopIteration:
                self._probe = None
        if not self._probe:
            self._end_probe()
        return self._probe is not None

    def excuses_failed_call(self, number: int, error: Exception) -> bool:
        """An error that does not come and go with the arrays' state is the callable's own."""
        originals = self._leftovers.originals
        if number == 1:
            return is_out_of_memory(error) and originals.make_room()
        if self._probe is None or self._wrong:
            self._end_probe()
            return False
        if number > 2:
            return self._probe[0].accept_left_alone() and not self._raises()
        originals.put_back(self._leftovers.written)
        self._has_raised = not self._raises() and self._raises()
        return self._has_raised

    def end_warm_up(self) -> bool:
        self._end_probe()
        self._accept_late_changes()
        self._verified_turn = self._bound.turn
        return self._leftovers.are_undone

    def between_batches(self, launch: Callable[[], object]) -> None:
        """A steady load must have no gaps, and each set of buffers would need an answer of its own."""
        if self._settings.regime == "burst" and len(self._bound.sets) == 1 and self._verify_if_due():
            launch()
            self._leftovers.mark()  # or a call could leave the answer of the one before

    def begin_turn(self) -> None:
        if not self._has_had_a_turn:  # A rival's warm-up may have filled a table that they share.
            self._has_had_a_turn = True
            self._accept_late_changes()
        self._follow_inputs()

    def end_turn(self, *, verifies: bool = True) -> None:
        if verifies and len(self._bound.sets) == 1 and not self._verify_if_due():
            self._check_guards(_LATER)
        self._bound.returned, self._verified_turn = None, self._bound.turn
        self._leftovers.restore()
        if self._checkers:
            self._leftovers.originals.put_back(self._leftovers.written)

    def finish(self) -> tuple[dict[str, Any], list[ResultWarning]]:
        self._follow_inputs()
        if self._verified_turn != self._bound.turn:
            self._verify_latest(_LATER)
        self._bound.returned, doubt = None, None
        if self._checkers and self._depth != "none":
            doubt = self._doubt()
            with self._failing("after the timed launches, on a closer look"):
                self._trials.call(self._trials.plain)  # so that the outputs hold the answer again
        self._check_guards(_LATER)
        self._keep_figures()
        warnings = [ResultWarning(WEAK_CHECK, doubt)] if doubt else []
        return self._figures | {"checked": bool(self._checkers) and not doubt}, warnings

    @contextmanager
    def on_leftovers(self) -> Iterator[Callable[[], None]]:
        """Within this, launches restore nothing. It gives the function that does."""
        restore, self._bound.restore = self._bound.restore, None
        try:
            yield self._leftovers.restore
        finally:
            self._bound.restore = restore

    def restore_all_that_changes(self) -> None:
        """For launches that have no warm-up to find out what must be."""
        self.start()
        originals = self._leftovers.originals
        self._bound.restore = (lambda _: originals.put_back()) if self._settings.restore else None

    def hand_back(self, *, everything: bool = False) -> None:
        """The inputs as they were made. Outputs keep the last answer, unless it is to be `everything`."""
        if self._probe:
            self._probe[1].close()
        self._leftovers.hand_back()
        if everything:
            self._leftovers.originals.put_back()

    def _take_in_arguments(self) -> None:
        task, bound, arguments = self._task, self._bound, self._bound.sets[0]
        reference = task.reference if isinstance(task.reference, Reference) else None
        own = held_by(arguments, task.fn)
        by_check = held_by(arguments, task.check) if task.check else Held()
        by_reference = held_by(arguments, reference.function) if reference else Held()
        self._checked = [*by_check.arrays, *by_reference.arrays]
        self._leaves = [] if task.backward else [leaf for leaf in own.leaves if leaf.grad is None]
        # What a GPU's call does to the host's arrays takes none of its time.
        arrays = [array for array in (*own.arrays, *self._checked) if array.on_gpu == self._on_gpu]
        self._leftovers = Leftovers(Originals(arrays, [] if self._on_gpu else own.lists))
        self._trials = Trials(
            bound,
            self._leftovers,
            self._on_gpu,
            spoils_far=bool(task.rtol or task.atol),
            in_lockstep=self._settings.launches is not None and has_other_ranks(),
        )
        self._checkers = [ByOwnCheck(task, task.check, self._trials, own, by_check)] if task.check else []
        if reference:
            with self._undone_on_error():
                self._checkers.append(ByReference(task, reference, self._trials, own, by_reference))

    def _follow_inputs(self) -> None:
        """`ab.compare` makes them anew between turns."""
        if self._inputs and (new := self._inputs.arguments) is not (old := self._bound.sets[0]):
            with self._inputs.counted():
                earlier = self._leftovers
                self._keep_figures()
                self._bound.use([new])
                self.start()
                self._leftovers.take_over(earlier, held_by(old), held_by(new))
                self._end_probe()

    def _after_first_call(self, returned: object) -> None:
        leftovers = self._leftovers
        leftovers.written = leftovers.originals.changed()
        if self._settings.restore:
            probe = Probe(leftovers, self._leaves, self._checked, returned)
            self._probe = probe, probe.steps()
        else:
            leftovers.originals.accept(leftovers.written)
        try:
            self._verify_latest("after the first launch")
        except WrongAnswer as wrong:
            self._wrong = wrong

    def _end_probe(self) -> None:
        if self._probe:
            self._probe[1].close()
            self._probe = None
        if self._wrong:
            try:
                raise self._wrong
            finally:
                self._wrong = None  # Its traceback holds this object.
        if self._bound.stays_on_first_set:
            self._bound.stays_on_first_set = False
            self._leftovers.extend_to(self._bound.sets[1:])
            self._bound.restore = self._leftovers.restore if self._leftovers.are_undone else None
            if self._leftovers.originals.copies and not self._checkers:
                self._leftovers.originals.keep_only(self._leftovers.written)
                self.may_have_allocated = True

    def _accept_late_changes(self) -> None:
        """What is changed only once is part of the set-up, and a trial must not undo it."""
        if self._checkers:
            originals, written = self._leftovers.originals, self._leftovers.written
            originals.accept(array for array in originals.changed() if array not in written)

    def _raises(self) -> bool:
        with suppress(Exception):
            self._trials.call(self._trials.plain)
            return False
        return True

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(Exception):  # The context may be dead.
                self._leftovers.originals.put_back()
            raise

    def _keep_figures(self) -> None:
        for checker in self._checkers:
            for key, value in checker.figures.items():
                self._figures[key] = max(value, self._figures.get(key, value))

    def _verify_if_due(self) -> bool:
        is_due = WallClock().now() >= self._due_at or self._settings.launches is not None
        if is_due := is_due and bool(self._checkers) and self._verified_turn != self._bound.turn:
            self._verify_latest(_LATER)
        return is_due

    def _verify_latest(self, when: str) -> None:
        began = WallClock().now()
        self._check_guards(when)
        with self._failing(when):
            for checker in self._checkers:
                checker.verify(self._bound.latest_outputs(), self._bound.latest_set)
        self.may_have_allocated |= bool(self._checkers)
        now = WallClock().now()
        self._verified_turn, self._due_at = self._bound.turn, now + _TIMING_FOR_EACH_CHECK * (now - began)

    def _check_guards(self, when: str) -> None:
        if self._inputs and self._inputs.arguments is self._bound.sets[0]:
            with self._failing(when):
                self._inputs.check_guards()

    def _doubt(self) -> str | None:
        try:
            with self._trials.undone():
                self._check_many_calls()
                with self._failing("after the timed launches, on a closer look"):
                    return self._checkers[-1].doubt()
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        return _NO_ROOM

    def _check_many_calls(self) -> None:
        launches, now = self._settings.launches, WallClock().now
        calling_limit, judging_limit = _LIMITS_SECS[self._depth]
        began, called_secs = now(), self._trials.secs_in_calls
        for number in range(min(CALLS, _CALLS_FOR_EACH_LAUNCH * (launches or CALLS))):
            with self._failing(_LATER):
                self._leftovers.mark()
                self._checkers[-1].call_and_verify(spoils=number % 2 == 0)  # A callable can see NaN.
            calling_secs = self._trials.secs_in_calls - called_secs
            if launches is None and (
                calling_secs > calling_limit or now() - began - calling_secs > judging_limit
            ):
                break

    @contextmanager
    def _failing(self, when: str) -> Iterator[None]:
        advice = _RACE if when == _LATER else _RANDOM if self._task.backward and self._task.check else ""
        with failing(f"for {self.name} {when}" if self.name else when, advice):
            yield


def bind(
    task: Task, settings: Settings, on_gpu: bool, cache_bytes: Callable[[], int], depth: Depth
) -> tuple[BoundCallable, RoundChecks]:
    task = shared(task, on_gpu)
    arguments = task.inputs.arguments if isinstance(task.inputs, Inputs) else ()
    bound = BoundCallable(task, settings, cache_bytes, arguments)
    return bound, RoundChecks(task, bound, settings, on_gpu, depth)


def shared(task: Task, on_gpu: bool) -> Task:
    """With its inputs made, and with a reference that keeps its answers. Rivals' tasks are copies of one."""
    inputs, reference = task.inputs, task.reference
    if inputs and not isinstance(inputs, Inputs):
        inputs = Inputs(inputs, on_gpu)
    if reference and not isinstance(reference, Reference):
        reference = Reference(reference, task.backward)
    return replace(task, inputs=inputs, reference=reference)
