"""Runs the user's check of a kernel's output."""

from collections.abc import Callable, Iterator
from typing import Any

from adaptbench.errors import MeasurementError


def run_check(check: Callable[[], object] | None, when: str, advice: str = "") -> None:
    if check is None:
        return
    try:
        passed = _passes(check())
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip().rstrip(":.")
        raise MeasurementError(f"The check failed {when}: {cause}. {advice}".strip()) from error
    if not passed:
        raise MeasurementError(f"The check failed {when}. {advice}".strip())


def _passes(verdict: Any) -> bool:
    """None is what assert_close and its like return. Several verdicts pass if all do."""
    if isinstance(verdict, tuple | list | Iterator):
        verdicts = list(verdict)
        return bool(verdicts) and all(map(_passes, verdicts))
    return verdict is None or bool(verdict.all() if hasattr(verdict, "all") else verdict)
