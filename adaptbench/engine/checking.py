"""Runs the checks of a kernel's output."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from adaptbench.engine.closeness import Mismatch
from adaptbench.errors import WrongAnswer


def run_check(check: Callable[[], object] | None, when: str, advice: str = "") -> None:
    if check is None:
        return
    try:
        passed = passes(check())
    except Mismatch as mismatch:
        raise WrongAnswer(f"The check failed {when}: {mismatch}. {advice}".strip()) from None
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip().rstrip(":.")
        raise WrongAnswer(f"The check failed {when}: {cause}. {advice}".strip()) from error
    if not passed:
        raise WrongAnswer(f"The check failed {when}. {advice}".strip())


def passes(verdict: Any) -> bool:
    """None is what assert_close and its like return. Several verdicts pass if all do."""
    if isinstance(verdict, tuple | list | Iterator):
        verdicts = list(verdict)
        return bool(verdicts) and all(map(passes, verdicts))
    return verdict is None or bool(verdict.all() if hasattr(verdict, "all") else verdict)


def needs_arguments(hook: Callable[..., object], *, if_unknown: bool = False) -> bool:
    try:
        parameters = inspect.signature(hook).parameters.values()
    except (TypeError, ValueError):
        return if_unknown
    return any(p.default is p.empty and p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD) for p in parameters)
