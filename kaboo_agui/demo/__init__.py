"""A real Strands team that builds a sales dashboard from made-up data. By default its model is scripted."""

from ._scripts import PROMPTS
from ._team import APPROVE, team

__all__ = ["APPROVE", "PROMPTS", "team"]
