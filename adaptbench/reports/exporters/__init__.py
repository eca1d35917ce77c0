"""One file a format, each with `export(run) -> bytes`."""

FORMATS = (
    "gbench",
    "github",
    "bencher",
    "openmetrics",
    "csv",
    "primbench",
    "markdown",
    "flashinfer",
    "configs",
)
