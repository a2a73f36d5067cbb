"""StreamEvents in, dicts out, with no I/O."""

from ._base import StreamConverter
from ._details import strip_blocks
from ._openai import OpenAIStreamConverter, error_object
from ._raw import RawStreamConverter
from .agui import AGUIStreamConverter

__all__ = [
    "AGUIStreamConverter",
    "OpenAIStreamConverter",
    "RawStreamConverter",
    "StreamConverter",
    "error_object",
    "strip_blocks",
]
