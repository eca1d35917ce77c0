"""What the command line asks for."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.settings import Settings, resolve
from adaptbench.suite.config import read_config


@dataclass(frozen=True)
class Request:
    """All that it takes to arrive at the same plan on any machine."""

    paths: list[Path]  # with none, the built-in suite
    config: Mapping[str, Any]
    flags: Mapping[str, Any]
    config_options: Mapping[str, Any]
    option_args: list[str]
    shape_axes: tuple[str, ...] | None = None  # for a search: those that make a shape, beside the cases' keys
    judged_on: str | None = None  # the device, if the paths are a problem and its candidates
    taken_flags: tuple[str, ...] = ()  # by this command, so that no benchmark's option could get them

    @property
    def settings(self) -> Settings:
        return resolve(self.config, self.flags)

    def with_config_only(self, names: Container[str]) -> "Request":
        """For a command that the project's other settings are not meant for."""
        return replace(self, config={name: value for name, value in self.config.items() if name in names})


def make_request(
    paths: Sequence[Path], flags: Mapping[str, Any], option_args: Sequence[str], taken: Sequence[str] = ()
) -> Request:
    try:
        here = Path.cwd()
    except FileNotFoundError:
        raise UsageError("The current folder has been deleted. Change to one that exists.") from None
    config = read_config(here)
    return Request(
        list(paths or config.paths),
        config.settings,
        flags,
        config.options,
        list(option_args),
        taken_flags=tuple(taken),
    )
