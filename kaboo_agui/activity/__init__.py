"""Fold AG-UI events into the tree of cards, as kaboo-react does."""

from ._cards import Group, GroupStatus, RunError, Text, ToolCall, ToolOutcome, ToolStatus, Usage
from ._fold import Activity, fold

__all__ = [
    "Activity",
    "Group",
    "GroupStatus",
    "RunError",
    "Text",
    "ToolCall",
    "ToolOutcome",
    "ToolStatus",
    "Usage",
    "fold",
]
