"""The chart library: Plotly's JavaScript bundle, read from the `plotly` package without importing it."""

import re
from importlib.util import find_spec
from pathlib import Path

from adaptbench.errors import UsageError


def plotly_script() -> str:
    """The bundle, safe to put inside a script element."""
    spec = find_spec("plotly")
    for folder in (spec and spec.submodule_search_locations) or ():
        bundle = Path(folder, "package_data", "plotly.min.js")
        if bundle.is_file():
            # These can only occur in its strings and patterns, where \x3C means the same.
            return re.sub(r"<(?=/script|!--)", r"\\x3C", bundle.read_text("utf-8"), flags=re.IGNORECASE)
    raise UsageError(
        "The report's charts need plotly.min.js from the plotly package, which was not found. "
        "Install it with: pip install plotly"
    )
