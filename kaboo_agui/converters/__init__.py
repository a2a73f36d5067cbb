"""StreamEvents in, dicts out, with no I/O."""

from ._base import StreamConverter

__all__ = ["StreamConverter"]
