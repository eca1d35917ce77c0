"""The process that has the reference. It lasts from one candidate to the next."""

import gc
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from adaptbench.checking.arrays import place
from adaptbench.engine.progress import Listener
from adaptbench.record.fields import LARGEST_NUMBER
from adaptbench.record.judged import IN_A_TEST
from adaptbench.sources.judging.channel import Channel, Done, Enter, Gone
from adaptbench.sources.judging.examination import Examination
from adaptbench.sources.judging.layout import torch_device
from adaptbench.sources.judging.other_values import now_and_then_elsewhere, take_trials
from adaptbench.sources.judging.remote import Remote, Wrong
from adaptbench.sources.judging.roles import Findings, Part
from adaptbench.sources.judging.shared import LatestMemory
from adaptbench.sources.problems.problem import Function, Problem
from adaptbench.workers.jobs import Failed, Job, Measured, Outcome, Skipped


class Referee(Part):
    def __init__(self, problem: Problem, folder: Path) -> None:
        super().__init__(problem, folder)
        self._reference: Function | None = None
        self._memory = LatestMemory()
        self._kept: dict[int, Examination] = {}  # the latest, since each may hold gigabytes

    def measure(self, job: Job, listener: Listener, correction: object) -> Outcome:
        """It is Skipped if the contestant has ended the round."""
        with closing(Channel(self.folder, "referee")) as channel:
            timed, is_first = job.case.options["workload"], job.depth != "none"
            tests = [n for n, workload in enumerate(self.problem.workloads) if not workload.is_timed]
            for index in (*tests * job.case.options["with_tests"] * is_first, timed):
                label, examination = self.problem.workloads[index].label, self._examination(index, job)
                where = f"{IN_A_TEST} {label}: " * (index != timed)
                examination.layout.save(self.folder, index)
                channel.send(Enter(index))
                examination.begin(Remote(channel))
                try:
                    examination.call_on_new_values()
                    if index == timed:
                        self._examine(examination, is_first)
                except Wrong as wrong:
                    return Failed(f"{where}{wrong}", fault=wrong.fault)
                except Gone:
                    return Skipped(examination.circumstances or f"in the test {label}" * (index != timed))
            channel.send(Done())
        worst, free_bytes = examination.worst, place(job.case.device == "gpu").free_bytes()
        findings: Findings = {
            "reference_error": min(worst.largest_error, LARGEST_NUMBER),
            "relative_error": min(worst.relative_error, 1.0),
            "doubt": examination.doubt,
            "shared_bytes": examination.stage.nbytes,
            "free_bytes": free_bytes,
        }
        return Measured(0.0, findings)

    def _examine(self, examination: Examination, is_first: bool) -> None:
        """Trials tell of the code, so a candidate's first round has them."""
        if is_first:
            take_trials(examination)
        while not examination.remote.has_timed_all:
            now_and_then_elsewhere(examination)
            examination.call_on_new_values(timed=True)
        if is_first:
            examination.meet_rare_faults()

    def _examination(self, index: int, job: Job) -> Examination:
        if index not in self._kept:
            self._kept.clear()
            gc.collect()  # It refers to itself.
            device: Any = torch_device(job.case.device)
            if device.type == "cpu":  # A pool's threads would spin on while the candidate is timed.
                torch.set_num_threads(1)
            self._reference = self._reference or self.load().reference(device)
            self._kept[index] = Examination(
                self.problem, self._reference, index, device, self.folder, self._memory
            )
        return self._kept[index]
