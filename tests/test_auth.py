import json
import threading
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse

from kaboo_agui.auth import bearer_tokens, jwt_auth
from tests.support import free_port

SECRET = "s" * 64
CHECKS = {"audience": "app", "issuer": "https://issuer.example"}


def with_header(value):
    return HTTPConnection({"type": "http", "headers": [(b"authorization", value.encode("latin-1"))] if value else []})


def with_token(key=SECRET, algorithm="HS256", kid="k1", **changes):
    claims = {"sub": "user-1", "exp": time.time() + 60, "aud": "app", "iss": CHECKS["issuer"]} | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    key = key and jwt.Key.load(key, algorithm)
    return with_header(f"Bearer {jwt.encode(claims, key, algorithm, headers={'kid': kid})}")


@pytest.fixture(scope="module")
def private_key():
    return rsa.generate_private_key(65537, 2048)


@pytest.mark.parametrize(
    ("header", "caller"),
    [
        ("Bearer t1", "user-1"),
        ("bearer  t2", "user-2"),
        ("Bearer t", None),
        ("Bearer t\xe9", None),
        ("Bearer ", None),
        ("Basic t1", None),
        (None, None),
    ],
)
async def test_bearer_tokens(header, caller):
    assert await bearer_tokens({"t1": "user-1", "t2": "user-2"})(with_header(header)) == caller


@pytest.mark.parametrize("callers", [{}, {"": "user-1"}, {"t1": ""}])
def test_empty_tokens_are_refused_at_set_up(callers):
    with pytest.raises(ValueError, match="empty"):
        bearer_tokens(callers)


async def test_jwt_names_its_subject():
    assert await jwt_auth(secret=SECRET, **CHECKS)(with_token()) == "user-1"


@pytest.mark.parametrize(
    "flaw",
    [
        {"key": "x" * 64},
        {"algorithm": "HS512"},
        {"key": None, "algorithm": "none"},
        {"exp": 1},
        {"exp": None},
        {"aud": "other"},
        {"aud": None},
        {"iss": "other"},
        {"iss": None},
        {"sub": None},
        {"sub": ""},
        {"sub": 7},
    ],
    ids=str,
)
async def test_a_flawed_jwt_is_refused(flaw):
    assert await jwt_auth(secret=SECRET, **CHECKS)(with_token(**flaw)) is None


@pytest.mark.parametrize("header", [None, "Bearer a.b.c", "Bearer \xff"])
async def test_what_is_no_jwt_is_refused(header):
    assert await jwt_auth(secret=SECRET)(with_header(header)) is None


async def test_keys_come_from_jwks_once_and_off_the_event_loop(serve, private_key, monkeypatch):
    key = json.loads(jwt.algorithms.RSAAlgorithm.to_jwk(private_key.public_key())) | {"kid": "k1"}
    auth = jwt_auth(jwks_url=serve(JSONResponse({"keys": [key]}), lifespan="off"), **CHECKS)
    fetch, threads = jwt.PyJWKClient.fetch_data, []
    monkeypatch.setattr(
        jwt.PyJWKClient, "fetch_data", lambda self: threads.append(threading.get_ident()) or fetch(self)
    )

    assert await auth(with_token(private_key, "RS256")) == "user-1"
    assert await auth(with_token(private_key, "RS256", aud="other")) is None
    assert await auth(with_token(private_key, "RS256", kid="unknown")) is None
    assert await auth(with_token(rsa.generate_private_key(65537, 2048), "RS256")) is None
    assert await auth(with_token(SECRET, "HS256")) is None
    assert len(threads) == 1
    assert threading.get_ident() not in threads


async def test_unreachable_keys_are_the_servers_fault(private_key):
    with pytest.raises(HTTPException) as raised:
        await jwt_auth(jwks_url=f"http://127.0.0.1:{free_port()}/", **CHECKS)(with_token(private_key, "RS256"))
    assert raised.value.status_code == 503


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "either"),
        ({"secret": SECRET, "jwks_url": "http://127.0.0.1/"}, "either"),
        ({"secret": "short"}, "32 bytes"),
        ({"secret": SECRET, "algorithms": ["none"]}, "'none'"),
        ({"secret": SECRET, "algorithms": ["RS256"]}, "'RS256'"),
        ({"jwks_url": "http://127.0.0.1/"}, "audience"),
        ({"jwks_url": "keys.json", **CHECKS}, "http"),
        ({"jwks_url": "http://127.0.0.1/", "algorithms": ["HS256"], **CHECKS}, "'HS256'"),
    ],
)
def test_unsafe_jwt_settings_are_refused_at_set_up(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        jwt_auth(**options)
