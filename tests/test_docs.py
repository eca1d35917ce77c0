"""The manual's Python runs, and its links lead somewhere.

Every ```python block is run in an empty folder: by `adaptbench run` if it declares benchmarks, by pytest if
it defines tests, and otherwise as a script. A comment on the line above it changes that:

    <!-- snippet: gpu -->       it runs only where there is a GPU, and the frameworks that it imports
    <!-- snippet: fragment -->  it is only compiled

results.json, base.json and new.json are in the folder, for blocks that load a run, and configs.json has a
search's picks. A block that is as it was released is left to tests/released, which runs it.
"""

import ast
import importlib.util
import re
import subprocess
import sys
import textwrap
from urllib.parse import unquote

import pytest

from adaptbench.reports.exporters import configs
from benchmarks.fresh import environment
from tests.support.records import pooled, run, specialization, write
from tests.support.running import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- snippet: (.*?) -->\s*)?^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|(?:src|href)=\"([^\"]+)\"")
RELEASED = {file.read_text("utf-8") for file in ROOT.glob("tests/released/data/examples/*.txt")}
SETTINGS = "[tool.adaptbench]\nnoise_timeout_secs = 0.2\n"


def snippets():
    for page in PAGES:
        for number, match in enumerate(BLOCK.finditer(page.read_text(encoding="utf-8")), 1):
            marks = [pytest.mark.gpu] if match[1] == "gpu" else []
            yield pytest.param(match[1], textwrap.dedent(match[2]), marks=marks, id=f"{page.name}-{number}")


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_every_snippet_compiles():
    found = [(*snippet.values, snippet.id) for snippet in snippets()]
    assert found
    for kind, source, name in found:
        assert kind in (None, "gpu", "fragment"), name
        compile(source, name, "exec")


@pytest.mark.parametrize(
    ("kind", "source"), [s for s in snippets() if s.values[0] != "fragment" and s.values[1] not in RELEASED]
)
def test_a_snippet_runs(kind, source, tmp_path):
    if kind == "gpu" and (
        missing := [name for name in imported(source) if not importlib.util.find_spec(name)]
    ):
        pytest.skip(f"needs {missing[0]}")
    (tmp_path / "snippet.py").write_text(source, encoding="utf-8")
    (tmp_path / "pyproject.toml").write_text(SETTINGS)
    for name in ("results", "base", "new"):
        entry = specialization("copy", axes={"dtype": "float16", "n": 1048576}, bytes_read=1 << 21)
        write(tmp_path / f"{name}.json", entry)
    pick = pooled("total", axes={"chunk": 1000, "n": 10_000}, tags=["per:algo", "per:n"])
    (tmp_path / "configs.json").write_bytes(configs.export(run(pick)))

    words = ["snippet.py"]
    if re.search(r"^@(\w+\.)?benchmark\b", source, re.MULTILINE):
        words = ["-m", "adaptbench", "run", *words]
    elif re.search(r"^def test_", source, re.MULTILINE):
        words = ["-m", "pytest", "-p", "adaptbench.pytest_plugin", *words]
    env = environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    done = subprocess.run([sys.executable, *words], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ +(.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    readme = prose(PAGES[0])
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in readme] == []


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md"], ids=lambda page: page.name
)
def test_relative_links_lead_somewhere(page):
    broken = []
    for match in LINK.finditer(re.sub(r"`[^`\n]*`", "", prose(page))):
        link = match[1] or match[2]
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
