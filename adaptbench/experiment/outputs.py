"""A run's two destinations, checked before anything is imported or measured."""

from adaptbench.errors import UsageError
from adaptbench.record.io.output import Output
from adaptbench.settings import Settings


class Outputs:
    def __init__(self, settings: Settings) -> None:
        self.json = Output(settings.json_out, named="json_out" in settings.given)
        self.csv = None if settings.csv_out is None else Output(settings.csv_out)
        self.take_stdout = self.json.is_stdout or (self.csv is not None and self.csv.is_stdout)

        if self.csv is not None:
            same_file = self.json.file is not None and self.json.file == self.csv.file
            if same_file or (self.json.is_stdout and self.csv.is_stdout):
                raise UsageError(f"--json-out and --csv-out cannot both go to {settings.json_out}.")
        if settings.resume and self.json.file is None:
            raise UsageError(
                f"--resume needs a file to go on from, and --json-out {settings.json_out} is none."
            )
