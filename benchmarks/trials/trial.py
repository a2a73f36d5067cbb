"""What each trial is given, and how it notes a fault."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from tests.support import assert_valid

from .client import Json

Row = tuple[str, str]
"""What was tried, and what was seen."""


@dataclass
class Setting:
    is_small: bool
    random: Random
    folder: Path
    faults: list[str] = field(default_factory=list)

    @property
    def sqlite_url(self) -> str:
        return f"sqlite:///{self.folder / 'threads.db'}"

    def expect(self, condition: object, fault: str) -> bool:
        if not condition:
            self.faults.append(fault)
        return bool(condition)

    def expect_valid(self, events: list[Json], what: str) -> bool:
        try:
            assert_valid(events)
        except (AssertionError, ValueError) as error:
            return self.expect(False, f"{what} is not a valid stream: {error}")
        return True
