"""The inputs that the rivals of a comparison share, made anew so that no one place in memory decides it."""

from collections.abc import Callable

from adaptbench.engine.protocols import Clock
from adaptbench.engine.task import BoundCallable, as_arguments
from adaptbench.errors import UsageError


class SharedInputs:
    def __init__(self, make: Callable[[], object], clock: Clock) -> None:
        if not callable(make):
            raise UsageError(
                f"inputs must be a function that makes the callables' arguments, not {type(make).__name__}. "
                "Pass `lambda: (x(), w())`."
            )
        self.users: list[BoundCallable] = []
        self._make, self._clock = make, clock
        self.arguments: tuple[object, ...] = ()
        self._due_at = 0.0
        self.renew()

    def renew(self) -> None:
        before = self._clock.now()
        self.arguments = as_arguments(self._make())  # The old ones are still held, so these lie elsewhere.
        for bound in self.users:
            bound.use([self.arguments])
        self._due_at = 2 * self._clock.now() - before

    def renew_if_due(self) -> bool:
        """Making them never takes more than half the time."""
        if self._clock.now() < self._due_at:
            return False
        self.renew()
        return True
