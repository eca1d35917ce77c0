"""The controller's side: gather the tests' figures, then print the table and write the JSON."""

import time
from typing import TYPE_CHECKING, Any

import pytest

from adaptbench.errors import UsageError

if TYPE_CHECKING:
    from adaptbench.record.run import RunView


class Collector:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._began = time.monotonic()
        self._parcels: list[str] = []
        self._devices: dict[str, set[str | None]] = {}  # by xdist worker, its CUDA_VISIBLE_DEVICES
        self._run: RunView | None = None
        self._problem: str | None = None
        self._output = None
        if (path := config.getoption("adaptbench_json")) is not None:
            from adaptbench.record.io.output import Output

            try:
                self._output = Output(path)
            except UsageError as error:
                raise pytest.UsageError(f"--adaptbench-json: {error}") from None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Nobody can tell whether a module that did not load would have measured."""
        if self._output is not None and not report.passed:
            from adaptbench.pytest_plugin.unmeasured import parcel

            identity = {"index": 0, "name": report.nodeid, "meta": {"algo": report.nodeid}}
            self._parcels.append(parcel(report, identity, -1))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if parcel := getattr(report, "adaptbench", None):
            self._parcels.append(parcel)
        if devices := getattr(report, "adaptbench_devices", None):
            self._devices.setdefault(devices[0], set()).add(devices[1])

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._config.getoption("collectonly") or not (self._parcels or self._output):
            return
        from adaptbench.pytest_plugin.document import build_run
        from adaptbench.record.io.document import encode

        finished = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        try:
            self._run = build_run(
                self._config,
                self._parcels,
                self._devices,
                complete=finished and not (session.shouldfail or session.shouldstop),
                host_secs=time.monotonic() - self._began,
            )
            if self._output is not None:
                indent = self._run.context["settings"]["spaces_per_indent"]
                if (terminal := self._config.pluginmanager.get_plugin("terminalreporter")) is not None:
                    terminal.line("")  # It has not ended its last line, and the output may have a note.
                    terminal.flush()
                self._output.write(encode(self._run.record, indent))
        except UsageError as error:
            self._problem = str(error)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._run is None and self._problem is None:
            return
        from adaptbench.pytest_plugin.document import summary

        terminalreporter.write_sep("=", "adaptbench")
        if self._run is not None:
            writer = self._config.get_terminal_writer()
            for line in summary(self._run, writer.fullwidth, workers=len(self._devices)):
                terminalreporter.write_line(line)
        if self._problem is not None:
            terminalreporter.write_line(self._problem, red=True)
        elif self._output is not None:
            terminalreporter.write_line(f"Wrote {self._output.path}.")
