"""What the engine knows of checks: when they have their turn, and how a wrong answer is told."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from adaptbench.errors import WrongAnswer, is_out_of_memory
from adaptbench.frameworks.signatures import signature_of
from adaptbench.record.warning import ResultWarning

# Trials tell of the code, so one round of a case has them. A search has many cases, and time for brief ones.
Depth = Literal["none", "brief", "full"]


class Mismatch(Exception):
    """An output is not what it should be. The message, if there is one, says how."""


class Checks:
    """These do nothing. The package `checking` has those that do."""

    may_have_allocated = False  # Asking the allocators takes time, so the engine does that only then.

    def start(self) -> None:
        """Before the first launch."""

    def after_warm_up_call(self, number: int) -> bool:
        """Returns whether it wants another."""
        return False

    def excuses_failed_call(self, number: int, error: Exception) -> bool:
        """Whether a call of the warm-up has raised through our doing, which is now put right."""
        return False

    def end_warm_up(self) -> bool:
        """Returns whether inputs are restored before each launch."""
        return False

    def between_batches(self, launch: Callable[[], object]) -> None:
        """`launch` warms the cache again, if a check has disturbed it."""

    def begin_turn(self) -> None:
        """Before a batch that follows other callables' work."""

    def end_turn(self, *, verifies: bool = True) -> None:
        """Leave the arrays fit for the others."""

    def finish(self) -> tuple[dict[str, Any], list[ResultWarning]]:
        """After the timed launches. Returns figures, by the record's keys, and warnings."""
        return {}, []


@contextmanager
def failing(when: str, advice: str = "") -> Iterator[None]:
    """Whatever is raised within is a wrong answer, but for a lack of memory."""
    try:
        yield
    except Mismatch as mismatch:
        raise WrongAnswer(
            (f"The check failed {when}: {mismatch}".rstrip(": ") + f". {advice}").strip()
        ) from None
    except Exception as error:
        if is_out_of_memory(error):
            raise
        cause = f"{type(error).__name__}: {error}".strip().rstrip(":.")
        raise WrongAnswer(f"The check failed {when}: {cause}. {advice}".strip()) from error


def needs_arguments(hook: Callable[..., object], *, if_unknown: bool = False) -> bool:
    try:
        parameters = signature_of(hook).parameters.values()
    except (TypeError, ValueError):
        return if_unknown
    return any(p.default is p.empty and p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD) for p in parameters)
