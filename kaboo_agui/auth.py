"""Ready-made functions for `create_app(auth=...)`. Each reads the header `Authorization: Bearer TOKEN`."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

__all__ = ["bearer_tokens", "jwt_auth"]

logger = logging.getLogger(__name__)

Authenticate = Callable[[HTTPConnection], Awaitable[str | None]]

_MIN_SECRET_BYTES = 32  # RFC 7518, section 3.2
_CLOCK_SKEW_SECONDS = 5
_JWKS_TIMEOUT_SECONDS = 5


def bearer_tokens(callers: Mapping[str, str]) -> Authenticate:
    """Accept fixed tokens. `callers` maps each token to its caller's id."""
    if not callers or not all(token and caller for token, caller in callers.items()):
        raise ValueError("bearer_tokens needs at least one token, and no token or caller may be empty")
    # Looking up a digest tells nothing about the token by how long it takes.
    by_digest = {_digest(token): caller for token, caller in callers.items()}

    async def authenticate(connection: HTTPConnection) -> str | None:
        return by_digest.get(_digest(_bearer_token(connection)))

    return authenticate


def jwt_auth(
    *,
    secret: str | None = None,
    jwks_url: str | None = None,
    algorithms: Sequence[str] | None = None,
    audience: str | Sequence[str] | None = None,
    issuer: str | None = None,
) -> Authenticate:
    """Accept JWTs signed with `secret`, or with a key from `jwks_url`. The caller is the token's `sub`.

    A token must have `exp`. `algorithms` defaults to HS256 for a secret, and to RS256 and ES256 for a key set.
    A key set needs `audience` and `issuer`, because its owner signs tokens for other services too.
    """
    try:
        import jwt
        from jwt import Key  # Another package may have brought an older PyJWT, which lacks it.
    except ImportError as error:
        raise ImportError("jwt_auth needs PyJWT 2.16: install kaboo-agui with its `jwt` extra") from error

    _check_key_source(secret, jwks_url, names_parties=bool(audience and issuer))
    known = jwt.algorithms.get_default_algorithms().keys() - {"none"}
    allowed = list(algorithms or (["HS256"] if secret else ["RS256", "ES256"]))
    for name in allowed:
        if name not in known or name.startswith("HS") != bool(secret):
            raise ValueError(f"{name!r} is not a JWT algorithm for {'a secret' if secret else 'a JWKS URL'}")
    key_set = jwt.PyJWKClient(jwks_url, timeout=_JWKS_TIMEOUT_SECONDS) if jwks_url else None
    secret_keys = {name: Key.load(secret, name) for name in allowed} if secret else {}

    async def key_for(token: str) -> Key | jwt.PyJWK:
        if (algorithm := jwt.get_unverified_header(token).get("alg")) not in allowed:
            raise jwt.InvalidAlgorithmError("The algorithm is not allowed")
        return await run_in_threadpool(key_set.get_signing_key_from_jwt, token) if key_set else secret_keys[algorithm]

    async def authenticate(connection: HTTPConnection) -> str | None:
        if not (token := _bearer_token(connection)):
            return None
        try:
            claims = jwt.decode(
                token,
                await key_for(token),
                algorithms=allowed,
                audience=audience,
                issuer=issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "sub"]},
            )
        except jwt.PyJWKClientConnectionError as error:
            # A 401 would tell the client that its token is bad, and sign the person out.
            logger.error("Cannot fetch the JWT keys: %s", error)
            raise HTTPException(503, "The server cannot check tokens right now") from error
        except jwt.PyJWTError as error:
            logger.info("Refused a JWT: %r", error)
            return None
        return claims["sub"] or None

    return authenticate


def _check_key_source(secret: str | None, jwks_url: str | None, *, names_parties: bool) -> None:
    if (secret is None) == (jwks_url is None):
        raise ValueError("jwt_auth needs either a secret or a JWKS URL")
    if secret is not None and len(secret.encode()) < _MIN_SECRET_BYTES:
        raise ValueError(f"A JWT secret needs at least {_MIN_SECRET_BYTES} bytes")
    if jwks_url is not None and not (names_parties and jwks_url.startswith(("https://", "http://"))):
        raise ValueError("A JWKS URL must be http(s), and needs an audience and an issuer")


def _bearer_token(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
