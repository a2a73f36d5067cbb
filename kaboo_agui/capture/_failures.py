"""An exception as a client may see it. Its text can hold secrets, so that goes to the log alone."""

from __future__ import annotations

import json
import logging
import os
import re
import traceback
from dataclasses import dataclass

from strands.types import exceptions

from ..limits import LimitExceeded

logger = logging.getLogger("kaboo_agui")

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# A shorter text, as that of KeyError(0), is no secret, and is bound to turn up in good results.
_SHORTEST_SECRET = 4
_RATE_LIMITED = ("RATE_LIMITED", "The model is rate limited")
_NOT_ALLOWED = ("MODEL_ACCESS", "The model's provider refused the server's credentials")
_REJECTED = ("MODEL_REJECTED", "The model's provider rejected the request")
_BY_TYPE: dict[type[BaseException], tuple[str, str]] = {
    exceptions.ModelThrottledException: _RATE_LIMITED,
    exceptions.MaxTokensReachedException: ("MAX_TOKENS", "The answer reached the model's token limit"),
    exceptions.ContextWindowOverflowException: ("CONTEXT_OVERFLOW", "The conversation is too long for the model"),
    exceptions.ModelNetworkException: ("MODEL_UNREACHABLE", "The model could not be reached"),
    exceptions.StructuredOutputException: ("STRUCTURED_OUTPUT", "The model gave no valid structured output"),
    TimeoutError: ("TIMEOUT", "The work timed out"),
}
_BY_STATUS = {400: _REJECTED, 401: _NOT_ALLOWED, 403: _NOT_ALLOWED, 413: _REJECTED, 429: _RATE_LIMITED}


@dataclass(frozen=True)
class Failure:
    message: str
    code: str
    exception: BaseException | None = None


def describe(error: BaseException, what: str, *, debug: bool) -> Failure:
    """Name the cause plainly, and log the rest under a fresh id. `what` failed: the agent, the store and so on."""
    causes = [error]
    while len(causes) < 8 and (cause := causes[-1].__cause__):
        causes.append(cause)
    if limit := next((cause for cause in causes if isinstance(cause, LimitExceeded)), None):
        return Failure(str(limit), "LIMIT_EXCEEDED", error)
    known = (_known(cause, from_model=what == "agent") for cause in causes)
    code, plain = next(filter(None, known), (f"{what.upper()}_FAILED", f"The {what} failed"))
    error_id = os.urandom(6).hex()
    logger.error("error %s: the %s failed\n    %s", error_id, what, _for_log(error))
    detail = f": {type(error).__name__}: {error}" if debug else ""
    return Failure(f"{plain}{detail} (error id {error_id})", code, error)


def masked(text: str, masks: dict[str, str]) -> str:
    """Replace exceptions' texts. Strands quotes one in an `as_tool()` agent's error, and in a failed team's result."""
    quotes = {f"Agent error: {secret}": shown for secret, shown in masks.items() if secret}
    for secret, shown in masks.items():
        if len(secret) >= _SHORTEST_SECRET:
            quotes |= {twice: shown for once in _spellings(secret) for twice in _spellings(once) if twice in text}
    if not quotes:
        return text
    pattern = "|".join(map(re.escape, sorted(quotes, key=len, reverse=True)))
    return re.sub(pattern, lambda match: quotes[match[0]], text)


def _spellings(text: str) -> set[str]:
    """As it is, and as it reads inside JSON or a `repr`. That escapes `'` only beside a `"`."""
    escaped = (json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text))
    return {text, repr(f'"{text}')[2:-1], *(quoted[1:-1] for quoted in escaped)}


def _known(error: BaseException, *, from_model: bool) -> tuple[str, str] | None:
    for kind, cause in _BY_TYPE.items():
        if isinstance(error, kind):
            return cause
    # The providers' SDKs share no base class. Boto keeps the status in a dict, the others in an attribute.
    response = getattr(error, "response", None)
    boto_status = response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
    status = getattr(error, "status_code", boto_status)
    return _BY_STATUS.get(status) if from_model and isinstance(status, int) else None


def _for_log(error: BaseException) -> str:
    """The traceback, indented and escaped, so that text inside it can neither forge a line nor drive a terminal."""
    lines = "".join(traceback.format_exception(error)).rstrip()
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], lines).replace("\n", "\n    ")
