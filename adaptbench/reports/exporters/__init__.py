"""One file a format, each with `export(run) -> bytes`."""
