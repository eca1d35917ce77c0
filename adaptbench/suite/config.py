"""[tool.adaptbench] of the nearest pyproject.toml."""

import json
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adaptbench.errors import UsageError, did_you_mean, not_unicode
from adaptbench.parsers import is_address
from adaptbench.settings import DECLARATIONS, validate

_OUTPUTS = ("json_out", "csv_out")
_INPUTS = {"include_dir", "cluster_files"}


@dataclass(frozen=True)
class Config:
    settings: dict[str, Any] = field(default_factory=dict)  # a validated layer
    paths: list[Path] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # the benchmarks' own, not yet parsed


def read_config(start: Path) -> Config:
    """Read the pyproject.toml in the folder `start`, or in the nearest one above it."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        file = folder / "pyproject.toml"
        if os.path.isfile(file):
            tool = _read_toml(file).get("tool")
            try:
                return _config(tool.get("adaptbench", {}) if isinstance(tool, dict) else {}, folder)
            except UsageError as error:
                raise UsageError(f"{file}, [tool.adaptbench]: {error}") from None
    return Config()


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        data = file.read_bytes()
        return tomllib.loads(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise UsageError(f"{file} is {not_unicode(error)}.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from None


def _config(table: Any, folder: Path) -> Config:
    if not isinstance(table, dict):
        raise UsageError("It must be a table.")
    known = [*DECLARATIONS, "paths", "options"]
    for key in table:
        if key not in known:
            raise UsageError(f"Unknown setting {key!r}.{did_you_mean(key, known)}")

    paths = table.pop("paths", [])
    paths = [paths] if isinstance(paths, str) else paths
    if not isinstance(paths, list) or not all(isinstance(p, str) and p and "\0" not in p for p in paths):
        raise UsageError(f"paths must be a list of files and folders, not {paths!r}.")
    options = table.pop("options", {})
    if not isinstance(options, dict):
        raise UsageError(f"options must be a table, [tool.adaptbench.options], not {options!r}.")

    settings = validate(table)
    for name in _OUTPUTS:
        if settings.get(name, "-") != "-":
            settings[name] = os.path.join(folder, os.path.expanduser(settings[name]))
    for name in settings.keys() & _INPUTS:
        settings[name] = tuple(str(folder / os.path.expanduser(path)) for path in settings[name])
    if "cluster" in settings and not is_address(settings["cluster"]):
        settings["cluster"] = str(folder / os.path.expanduser(settings["cluster"]))
    return Config(settings, [folder / os.path.expanduser(path) for path in paths], options)
