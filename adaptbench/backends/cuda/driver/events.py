"""CUDA events."""

from typing import Any

from adaptbench.backends.cuda.driver.api import check, driver


def new_event() -> Any:
    return check(driver().cuEventCreate(0))


def elapsed_secs(start: Any, stop: Any) -> float:
    """Wait for `stop`, and return the time since `start`."""
    cu = driver()
    check(cu.cuEventSynchronize(stop))
    return float(check(cu.cuEventElapsedTime(start, stop))) / 1e3
