"""The public interface as JSON values, seen from outside."""

import csv
import inspect
import json
import re

import adaptbench as ab
from tests.released.program import adaptbench, add_suite, pytest_in, read, unpack

COMMANDS = ("", "run", "list", "show", "compare", "export", "report", "merge", "doctor")
# Users are handed these, and never construct one.
_HANDED_OUT = ("State", "Kernel", "DeviceArray")
_PROBE = """
import inspect, json, pathlib

def test_fixture(adaptbench):
    adaptbench(lambda: sum(range(50)), device="cpu", launches=3)
    pathlib.Path("fixture.json").write_text(json.dumps(parameters(adaptbench)))
"""
_SETTINGS = """
import json, pathlib
import adaptbench as ab

@ab.benchmark(device="cpu")
def probe(state):
    names = [name for name in dir(state.settings) if name[0] != "_" and name != "given"]
    values = {name: getattr(state.settings, name) for name in names}
    plain = {name: value for name, value in values.items() if not callable(value)}
    pathlib.Path("attributes.json").write_text(json.dumps(plain, default=str))
    state.skip("seen")
"""


def parameters(function):
    return [
        {"name": p.name, "kind": p.kind.name, "default": None if p.default is p.empty else repr(p.default)}
        for p in inspect.signature(function).parameters.values()
    ]


def names():
    """Each public name by its dotted path, and the members of those that are classes."""
    found = {}
    for module in (ab, ab.cuda):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(value):
                found[path] = {"parameters": parameters(value)}
                continue
            found[path] = {"bases": [base.__name__ for base in value.__mro__[1:] if _is_public(base)]}
            if not issubclass(value, BaseException):
                if name not in _HANDED_OUT:
                    found[path]["parameters"] = parameters(value)
                found |= {f"{path}.{member}": facts for member, facts in _members(value)}
    return found


def _is_public(base):
    return not base.__module__.startswith("adaptbench") or base.__name__ in {*ab.__all__, *ab.cuda.__all__}


def _members(cls):
    protocols = (
        "__len__",
        "__iter__",
        "__contains__",
        "__getitem__",
        "__cuda_array_interface__",
        "_repr_html_",
    )
    fields = [name for base in cls.__mro__ for name in inspect.get_annotations(base)]
    for name in sorted({*dir(cls), *fields}):
        if name in protocols:
            yield name, {}
        elif not name.startswith("_"):
            member = getattr(cls, name, None)
            yield name, {"parameters": parameters(member)} if inspect.isfunction(member) else {}


def flags(folder, command):
    """Each flag in a command's help, and the default that it states."""
    text = adaptbench(folder, *command.split(), "--help")
    found = {}
    for entry in re.split(r"\n(?=  -)", text)[1:]:
        spellings = re.split(r"\s{2,}", entry.strip())[0]
        default = re.search(r"\[default: (.*?)\]", " ".join(entry.split()))
        found |= dict.fromkeys(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", spellings), default and default[1])
    return found


def presets(folder):
    add_suite(folder)
    found = {}
    for preset in ("default", "primbench", "cutlass"):
        adaptbench(folder, "run", "bench_frozen.py", "--tag", "small", "--dry", "--preset", preset)
        found[preset] = read(folder / "results.json")["context"]["settings"]
    return found


def state_settings(folder):
    (folder / "bench_probe.py").write_text(_SETTINGS)
    adaptbench(folder, "run", "bench_probe.py")
    return read(folder / "attributes.json")


def fixture(folder):
    (folder / "test_probe.py").write_text(_PROBE + inspect.getsource(parameters))
    pytest_in(folder, "test_probe.py", "--adaptbench-json", "tests.json")
    assert [result.name for result in ab.load(folder / "tests.json")] == ["test_probe.py::test_fixture"]
    return read(folder / "fixture.json")


def outputs(folder):
    """The columns of rows() and of CSV, and the keys of a comparison."""
    file = unpack("host", folder)
    comparison = json.loads(adaptbench(folder, "compare", file, file, "--json-out", "-"))
    return {
        "rows": list(ab.load(file).rows()[0]),
        "csv": next(csv.reader(adaptbench(folder, "export", file, "--format", "csv").splitlines())),
        "comparison": list(comparison),
        "compared_pair": list(comparison["comparisons"][0]),
    }


def warning_codes(root):
    return re.findall(r"^\| `(\w+)` \|", (root / "docs/warnings.md").read_text("utf-8"), re.MULTILINE)
