"""Programs that some tests need."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def require_program(name, *folders):
    """The path of a program on PATH or in one of `folders`. Without it the test is skipped."""
    for folder in (None, *folders):
        if found := shutil.which(name, path=folder):
            return found
    pytest.skip(f"{name} is not installed")


def require_node(project=ROOT / "tests" / "node"):
    """The path of node, once the project's packages are known to be there."""
    node = require_program("node")
    if not (project / "node_modules").is_dir():
        pytest.skip(f"run `npm ci` in {project.relative_to(ROOT)}, or `make test`")
    return node
