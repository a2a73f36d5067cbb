"""Routes, SSE, auth and limits."""

from ._app import create_app
from ._options import Options

__all__ = ["Options", "create_app"]
