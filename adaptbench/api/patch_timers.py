"""`ab.patch_timers`."""

from adaptbench.timers.patching import Patch


def patch_timers() -> Patch:
    """Put our engine behind the timers and autotuners of Triton, FlashInfer, CuPy and Inductor.

    It holds for this process, or as a context manager until the end of the block. Nothing is recorded.
    """
    return Patch()
