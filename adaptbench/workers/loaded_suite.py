"""The benchmarks, imported: the one place in a run that calls users' code."""

import gc
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

from adaptbench.cpp import heartbeat
from adaptbench.engine.progress import Listener
from adaptbench.record.context import imported_packages, loaded_builds
from adaptbench.record.sources import Sources
from adaptbench.runner.tuning.shapes import by_shape
from adaptbench.settings import Settings
from adaptbench.suite.discovery import discover
from adaptbench.suite.plan import plan
from adaptbench.workers import gpus as placement
from adaptbench.workers.failures import attempt_ended_by, cause_of
from adaptbench.workers.interrupts import Interrupted
from adaptbench.workers.messages import Attempt, Gpu, RaceRound, Request
from adaptbench.workers.racing import Racing
from adaptbench.workers.side_effects import SideEffects


class LoadedSuite:
    def __init__(self, request: Request) -> None:
        self._paths, self._note = request.paths, None
        self._sources = Sources()
        if not request.paths:
            suite, self._note = placement.builtin_suite()
            self._paths = [suite]
        self._plan = plan(
            discover(self._paths, request.settings),
            request.config,
            request.flags,
            request.config_options,
            request.option_args,
        )
        self._folder = os.getcwd()
        self._side_effects = SideEffects()
        self._by_name = {s.name: s for s in self._plan.specializations}
        shapes = (
            [] if request.shape_axes is None else by_shape(self._plan.specializations, request.shape_axes)
        )
        self._planned = [s for shape in shapes for s in shape] or self._plan.specializations
        self._shape_sizes = {s.name: len(shape) for shape in shapes for s in shape}
        self._racing: Racing | None = None
        self._owes_restart = False
        self.uses_gpu = any(s.device == "gpu" for s in self._plan.specializations)

    def describe(self) -> dict[str, Any]:
        """The plan as JSON values. A sweep's specializations share their settings, so each is sent once."""
        distinct: dict[tuple[Settings, frozenset[str]], int] = {}
        items = [
            {
                "index": s.index,
                "name": s.name,
                "meta": dict(s.meta),
                "tags": list(s.tags),
                "device": s.device,
                "baseline": s.baseline,
                "settings": distinct.setdefault((s.settings, s.settings.given), len(distinct)),
                "shape_size": self._shape_sizes.get(s.name, 0),
            }
            for s in self._planned
        ]
        return {
            "items": items,
            "settings": [(settings.as_record(), sorted(given)) for settings, given in distinct],
            "custom_settings": self._plan.custom_settings,
            "packages": imported_packages(),
            "builds": loaded_builds(),
            "sources": self._sources.loaded(),
            "paths": list(map(str, self._paths)),
            "note": self._note,
        }

    def survey(self) -> list[Gpu]:
        return placement.survey(self._plan)

    def prepare(self, device: str) -> str | None:
        """Do what a process does once, so that it does not count against one specialization's timeout.

        Returns the error, if any, which an attempt would meet too.
        """
        try:
            from adaptbench.backends import open_backend

            import_module("adaptbench.measuring.execute")
            open_backend(device)
        except Exception as error:
            return cause_of(error)
        return None

    def race(self, name: str, shape: str, listener: Listener, round: RaceRound) -> Attempt:
        if self._racing is None or self._racing.shape != shape:
            self._racing = Racing(shape)
        with self._racing.during(round):
            attempt = self.attempt(name, listener, round.number + 1, None, round)
        # The queue would go with the worker, so a restart waits for a round that measured.
        self._owes_restart |= attempt.needs_restart
        return replace(attempt, needs_restart=self._owes_restart and not attempt.deferred)

    def compile(self, secs: float) -> None:
        if self._racing is not None:
            self._racing.compilations.run(secs, self._plan.settings.timeout_secs, lambda *_: heartbeat.beat())

    def attempt(
        self,
        name: str,
        listener: Listener,
        round_number: int,
        most_reference_secs: float | None,
        race: RaceRound | None = None,
    ) -> Attempt:
        began = time.monotonic()
        with self._side_effects.watch() as left_behind, _surroundings_kept(self._folder):
            attempt = self._execute(name, listener, round_number, most_reference_secs, race)
        # The other ranks of a collective would wait for a worker that has gone.
        if left_behind and not _in_process_group():
            attempt = replace(attempt, needs_restart=True)
        if attempt.error is not None:
            gc.collect()  # The traceback's frames held the benchmark's arrays.
        if self.uses_gpu or "cuda" in (attempt.error or "").lower():  # Host code can launch kernels too.
            from adaptbench.backends.cuda import info
            from adaptbench.backends.cuda.timing import cupti

            if race is None and cupti.has_kept_much() and not _in_process_group():
                attempt = replace(attempt, worn=True)
            if not info.context_is_usable():
                error = (
                    attempt.error or "A kernel's error, such as an illegal access, ended the CUDA context."
                )
                attempt = Attempt(error=error, traceback=attempt.traceback, needs_restart=True)
        return replace(
            attempt,
            packages=imported_packages(),
            builds=loaded_builds(),
            sources=self._sources.loaded(time.monotonic() - began, repeated=round_number > 0),
            left_behind=left_behind,
            worker=os.getpid(),
            secs=time.monotonic() - began,
        )

    def _execute(
        self,
        name: str,
        listener: Listener,
        round_number: int,
        most_reference_secs: float | None,
        race: RaceRound | None,
    ) -> Attempt:
        from adaptbench.measuring.execute import execute

        found = self._by_name.get(name)
        if found is None:
            return Attempt(
                error="A new worker did not find this specialization. Its file has changed, or its axis "
                "values differ from one process to the next."
            )
        try:
            outcome = execute(
                found.call,
                name=name,
                device=found.device,
                settings=race.applied_to(found.settings) if race else found.settings,
                options=found.options,
                listener=listener,
                round_number=round_number,
                most_reference_secs=most_reference_secs,
            )
        except Interrupted:
            raise
        except BaseException as error:
            return attempt_ended_by(error)
        return Attempt(**vars(outcome))


@contextmanager
def _surroundings_kept(folder: str) -> Iterator[None]:
    """Otherwise a benchmark would pass or fail by what ran before it in the same process."""
    streams = sys.stdout, sys.stderr
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams
        with suppress(OSError):
            os.chdir(folder)


def _in_process_group() -> bool:
    return bool(getattr(sys.modules.get("torch.distributed"), "is_initialized", bool)())
