"""--profile: launch each specialization for a profiler to see, in this process, and write nothing."""

from contextlib import ExitStack, closing

from adaptbench.engine.progress import ignore
from adaptbench.notes import note
from adaptbench.record.causes import users_traceback
from adaptbench.sources.inventory import needed_gpus, take_inventory
from adaptbench.sources.request import Request
from adaptbench.text import counted, plain_lines
from adaptbench.workers.gpus import confine_this_process
from adaptbench.workers.in_process import InProcessWorker
from adaptbench.workers.interrupts import Interrupts
from adaptbench.workers.jobs import Failed, Job, Skipped


def profile(request: Request) -> bool:
    """Returns whether none failed."""
    settings = request.settings
    if settings.devices is not None:
        confine_this_process(settings.devices)
    launched = failed = 0
    with Interrupts() as interrupts, ExitStack() as resources:
        worker = resources.enter_context(closing(InProcessWorker(interrupts, stdout_taken=False)))
        planned = take_inventory(worker, request)
        note(*filter(None, [planned.note]))
        gpus = needed_gpus(worker, planned.cases, settings)[:1]
        if settings.dry:
            note(*(f"Would launch {case.name}" for case in planned.cases))
            return True
        if settings.lock_clocks is not None:
            from adaptbench.backends.cuda.monitor.clock_lock import ClockLock

            resources.enter_context(ClockLock([gpu["uuid"] for gpu in gpus], settings.lock_clocks))
        for case in planned.cases:
            outcome = worker.run(Job(case, "whole", case.settings), ignore)
            if isinstance(outcome, Failed):
                failed += 1
                told = users_traceback(outcome.error, outcome.traceback or "")
                told = told if outcome.error in told else f"{told}{outcome.error}"
                note(f"Failed {case.name}", *plain_lines(told))
            elif isinstance(outcome, Skipped):
                note(f"Skipped {case.name}: {outcome.reason}")
            else:
                launched += 1
                note(f"Launched {case.name}")
    note(f"{counted(launched, 'specialization')} launched for the profiler. Nothing was timed or written.")
    return not failed
