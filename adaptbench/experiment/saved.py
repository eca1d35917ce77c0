"""Opening a saved run, with what the journal of an unfinished one adds."""

from adaptbench.record.homes import without_user
from adaptbench.record.io.amending import redacted_record
from adaptbench.record.io.load import Keep, read_run
from adaptbench.record.run import RunView
from adaptbench.record.sources import mixed_code
from adaptbench.record.warning import reworded


def open_run(path: str, keep: Keep = "all") -> RunView:
    run = read_run(path, keep)
    warnings = run.warnings
    if run.source == "adaptbench" and not run.complete and path != "-":
        from adaptbench.experiment.journal import recover

        run = RunView(recover(path, run.record), warnings)
    record = redacted_record(run)
    if run.source == "adaptbench":
        warnings += mixed_code(record["context"], "standard input" if path == "-" else path)
    # They name the file, and go into reports.
    return RunView(record, (reworded(w, without_user(w.message)) for w in warnings))
