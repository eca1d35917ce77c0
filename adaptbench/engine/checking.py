"""Runs the user's check of a kernel's output."""

from collections.abc import Callable

from adaptbench.errors import MeasurementError


def run_check(check: Callable[[], object] | None, when: str, advice: str = "") -> None:
    if check is None:
        return
    try:
        verdict = check()
        # None is what assert_close and its like return. An array passes if all of it is true.
        passed = verdict is None or bool(verdict.all() if hasattr(verdict, "all") else verdict)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip().rstrip(":.")
        raise MeasurementError(f"The check failed {when}: {cause}. {advice}".strip()) from error
    if not passed:
        raise MeasurementError(f"The check failed {when}. {advice}".strip())
