"""A run's two destinations, checked before anything is imported or measured."""

import gzip
import os
import zlib
from contextlib import suppress

from adaptbench.errors import UsageError
from adaptbench.notes import note
from adaptbench.record.io.output import Output
from adaptbench.settings import Settings


class Outputs:
    def __init__(self, settings: Settings) -> None:
        self.json = Output(settings.json_out)
        self.csv = None if settings.csv_out is None else Output(settings.csv_out)
        self.take_stdout = self.json.is_stdout or (self.csv is not None and self.csv.is_stdout)

        if self.csv is not None:
            same_file = self.json.file is not None and self.json.file == self.csv.file
            if same_file or (self.json.is_stdout and self.csv.is_stdout):
                raise UsageError(f"--json-out and --csv-out cannot both go to {settings.json_out}.")
            self.csv.spare_results()
        if settings.resume and self.json.file is None:
            raise UsageError(
                f"--resume needs a file to go on from, and --json-out {settings.json_out} is none."
            )
        if settings.dry:
            self._spare_measurements()
        outputs = filter(None, (self.json, self.csv))
        self.earlier = [o for o in outputs if o.file and o.file.exists() and o.file.stat().st_size]

    def _spare_measurements(self) -> None:
        """A dry run has nothing to put in their place."""
        if self.json.holds_results() and not _is_dry_run(self.json):
            note(f"{self.json.path} holds an earlier run, so the dry run leaves it as it is.")
            self.json = Output(os.devnull)
        if self.csv and _has_rows(self.csv):
            note(f"{self.csv.path} holds an earlier run, so the dry run leaves it as it is.")
            self.csv = None


def _is_dry_run(output: Output) -> bool:
    from adaptbench.experiment.saved import open_run

    with suppress(UsageError):
        return bool(open_run(str(output.file), "figures").context["settings"].get("dry"))
    return False


def _has_rows(csv: Output) -> bool:
    """More than the heading, which is all that a dry run writes."""
    if csv.file is None:
        return False
    for opened in (gzip.open, open):
        with suppress(OSError, EOFError, zlib.error), opened(csv.file, "rb") as lines:
            return bool(lines.readline() and lines.read(1))
    return False
