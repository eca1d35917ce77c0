"""Opening a saved run, with what the journal of an unfinished one adds."""

from adaptbench.record.io.load import Keep, read_run
from adaptbench.record.run import RunView
from adaptbench.record.sources import mixed_code


def open_run(path: str, keep: Keep = "all") -> RunView:
    run = read_run(path, keep)
    if run.source != "adaptbench":
        return run
    record = run.record
    if not run.complete and path != "-":
        from adaptbench.experiment.journal import recover

        record = recover(path, record)
    label = "standard input" if path == "-" else path
    return RunView(record, run.warnings + mixed_code(record["context"], label))
