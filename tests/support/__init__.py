"""What the tests share: the real client, real servers, and skips for missing programs."""

import pytest

pytest.register_assert_rewrite("tests.support.client", "tests.support.validity")

from tests.support.client import VERSIONS, RealClient  # noqa: E402
from tests.support.frontend import ASK_USER, cards  # noqa: E402
from tests.support.programs import ROOT, require_node, require_program  # noqa: E402
from tests.support.servers import ServerProcess, free_port, serving  # noqa: E402
from tests.support.validity import assert_valid  # noqa: E402

__all__ = [
    "ASK_USER",
    "ROOT",
    "VERSIONS",
    "RealClient",
    "ServerProcess",
    "assert_valid",
    "cards",
    "free_port",
    "require_node",
    "require_program",
    "serving",
]
