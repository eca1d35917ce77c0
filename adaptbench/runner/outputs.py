"""A run's two destinations, checked before anything is imported or measured."""

from adaptbench.errors import UsageError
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
        for flag, output in (("--json-out", self.json), ("--csv-out", self.csv)):
            # `run --json-out bench_copy.py`, with the flag's value forgotten
            if output and output.file and output.file.suffix in (".py", ".cu") and output.file.exists():
                raise UsageError(f"{flag} {output.path} would overwrite source code. Name another file.")
        if settings.resume and self.json.file is None:
            raise UsageError(
                f"--resume needs a file to go on from, and --json-out {settings.json_out} is none."
            )
