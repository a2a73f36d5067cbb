"""Find what TARGET names."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from ._errors import CommandError


def load_target(target: str) -> Any:
    source, _, name = target.rpartition(":")
    if not source or not name:
        example = f"{source or name or 'team.py'}:app"
        raise CommandError(f"TARGET must be module:name or file.py:name, such as {example}; got {target!r}")
    if source.endswith(".py") and not Path(source).is_file():
        raise CommandError(f"There is no file {source}")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = _import_file(Path(source).resolve()) if source.endswith(".py") else importlib.import_module(source)
    except Exception as error:
        raise CommandError(f"Cannot import {source}: {type(error).__name__}: {error}{_place(error)}") from error
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise CommandError(f"{source} has no {name!r}") from None


def _import_file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.parent))  # as `python file.py` does, so that it can import its neighbours
    name = f"_target_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # a .py file always has both
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _place(error: Exception) -> str:
    """The line of the target's own module that failed, in place of a traceback."""
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.name == "<module>":
            return f" ({frame.filename}, line {frame.lineno})"
    return ""
