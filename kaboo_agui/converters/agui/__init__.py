"""AG-UI: the converter, and the few of its rules that stored runs need too."""

from ._broken import close_broken_run
from ._converter import AGUIStreamConverter, soft_failure
from ._values import SAFE_LENGTH, fitted, placeholder

__all__ = ["SAFE_LENGTH", "AGUIStreamConverter", "close_broken_run", "fitted", "placeholder", "soft_failure"]
