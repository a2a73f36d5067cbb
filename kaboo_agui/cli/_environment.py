"""Set up auth from the environment, which keeps secrets out of the process list."""

from __future__ import annotations

from collections.abc import Mapping

from ..auth import Authenticate, bearer_tokens, jwt_auth
from ._errors import CommandError

TOKENS = "KABOO_AGUI_TOKENS"
JWT_SECRET = "KABOO_AGUI_JWT_SECRET"
JWKS_URL = "KABOO_AGUI_JWKS_URL"


def auth_from(environment: Mapping[str, str]) -> Authenticate | None:
    # An empty variable counts as set: a secret that failed to arrive must not leave the server open.
    chosen = [name for name in (TOKENS, JWT_SECRET, JWKS_URL) if name in environment]
    if not chosen:
        return None
    if len(chosen) > 1:
        raise CommandError(f"Set only one of {' and '.join(chosen)}")
    try:
        if TOKENS in environment:
            return bearer_tokens(_callers(environment[TOKENS]))
        return jwt_auth(
            secret=environment.get(JWT_SECRET),
            jwks_url=environment.get(JWKS_URL),
            algorithms=_items(environment.get("KABOO_AGUI_JWT_ALGORITHMS", "")),
            audience=_items(environment.get("KABOO_AGUI_JWT_AUDIENCE", "")) or None,
            issuer=environment.get("KABOO_AGUI_JWT_ISSUER") or None,
        )
    except (ValueError, ImportError) as error:
        raise CommandError(f"{chosen[0]}: {error}") from error


def _callers(text: str) -> dict[str, str]:
    pairs = [item.partition(":") for item in _items(text)]
    callers = {token.strip(): caller.strip() for caller, _, token in pairs}
    if not pairs or "" in callers or len(callers) < len(pairs):
        raise ValueError("expected CALLER:TOKEN pairs with commas between them, and no token twice")
    return callers


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
