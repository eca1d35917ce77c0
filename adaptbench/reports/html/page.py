"""Runs to one self-contained page."""

import base64
import hashlib
import html
from collections.abc import Sequence
from pathlib import Path
from string import Template

import orjson

from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT
from adaptbench.record.run import RunView
from adaptbench.reports.html.library import plotly_script
from adaptbench.reports.html.payload import payload
from adaptbench.version import __version__

_HERE = Path(__file__).parent
# The scripts share one scope. Others use format.js and dom.js as they load, and main.js starts the page.
_ORDER = {"format.js": -2, "dom.js": -1, "main.js": 1}


def render(
    runs: Sequence[tuple[str, RunView]], *, threshold_percent: float = DEFAULT_THRESHOLD_PERCENT
) -> bytes:
    """The report of one or more runs, each given with its label."""
    library = plotly_script()
    data = payload(runs, threshold_percent)
    files = sorted((_HERE / "scripts").glob("*.js"), key=lambda file: (_ORDER.get(file.name, 0), file.name))
    scripts = '(() => {\n"use strict";\n' + _joined(files) + "})();"
    page = Template((_HERE / "page.html").read_text("utf-8")).substitute(
        policy=_policy(library, scripts),
        title=html.escape(f"{data['runs'][-1]['label']} · adaptbench report"),
        styles=_joined(sorted((_HERE / "styles").glob("*.css"))),
        version=__version__,
        # With no "<" in it, the data cannot end its element.
        data=orjson.dumps(data).decode().replace("<", "\\u003c").replace(">", "\\u003e"),
        library=library,
        scripts=scripts,
    )
    return page.encode()


def _joined(files: Sequence[Path]) -> str:
    return "\n".join(file.read_text("utf-8") for file in files)


def _policy(*scripts: str) -> str:
    """The browser itself then refuses every request, and every script but these."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
