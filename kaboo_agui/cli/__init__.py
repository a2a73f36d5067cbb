"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

import sys

from ._commands import commands
from ._errors import CommandError

__all__ = ["main"]


def main() -> None:
    try:
        commands(prog_name="kaboo-agui")
    except CommandError as error:
        sys.exit(f"kaboo-agui: {' '.join(str(error).split())}")
