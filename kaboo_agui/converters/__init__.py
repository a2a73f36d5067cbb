"""StreamEvents in, dicts out, with no I/O."""

from ._base import StreamConverter
from ._openai import OpenAIStreamConverter
from ._raw import RawStreamConverter

__all__ = ["OpenAIStreamConverter", "RawStreamConverter", "StreamConverter"]
