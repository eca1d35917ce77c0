"""--profile: launch each specialization for a profiler to see, in this process, and write nothing."""

from contextlib import ExitStack, closing

from adaptbench.engine.progress import ignore
from adaptbench.notes import note
from adaptbench.runner import inventory
from adaptbench.text import counted, plain_lines
from adaptbench.workers import gpus as placement
from adaptbench.workers.in_process import InProcess
from adaptbench.workers.interrupts import Interrupts
from adaptbench.workers.messages import Request


def profile(request: Request) -> bool:
    """Returns whether none failed."""
    settings = request.settings
    if settings.devices is not None:
        placement.confine_this_process(settings.devices)
    launched = failed = 0
    with Interrupts() as interrupts, ExitStack() as resources:
        measurer = resources.enter_context(closing(InProcess(request, interrupts, stdout_taken=False)))
        items = inventory.load(measurer).specializations
        gpus = measurer.survey()[:1]
        if settings.dry:
            note(*(f"Would launch {item.name}" for item in items))
            return True
        if settings.lock_clocks is not None:
            from adaptbench.backends.cuda.monitor.clock_lock import ClockLock

            resources.enter_context(ClockLock([gpu["uuid"] for gpu in gpus], settings.lock_clocks))
        for item in items:
            attempt = measurer.attempt(item, ignore)
            if attempt.error is not None:
                failed += 1
                note(f"Failed {item.name}", *plain_lines(attempt.traceback or attempt.error))
            elif attempt.skip_reason is not None:
                note(f"Skipped {item.name}: {attempt.skip_reason}")
            else:
                launched += 1
                note(f"Launched {item.name}")
    note(f"{counted(launched, 'specialization')} launched for the profiler. Nothing was timed or written.")
    return not failed
