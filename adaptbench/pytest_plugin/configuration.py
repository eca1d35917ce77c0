"""[tool.adaptbench], as far as it applies to tests."""

from typing import Any

import pytest

from adaptbench.settings import DECLARATIONS
from adaptbench.suite.config import read_config

_LAYER = pytest.StashKey[dict[str, Any]]()
# pytest selects and runs the tests, so the other settings of a whole run have nothing to act on.
_WHOLE_RUN = ("strict", "spaces_per_indent")


def configured(config: pytest.Config) -> dict[str, Any]:
    if _LAYER not in config.stash:
        layer = read_config(config.rootpath).settings
        config.stash[_LAYER] = {
            name: value
            for name, value in layer.items()
            if name in _WHOLE_RUN or not DECLARATIONS[name].whole_run
        }
    return config.stash[_LAYER]
