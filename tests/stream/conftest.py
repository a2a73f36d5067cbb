import pytest

from tests.stream.kit import listener


@pytest.fixture(params=["fast", "plain"])
def path(request):
    """Options for an agent that put it, and all below it, on one of the two paths."""
    return {"callback_handler": listener if request.param == "plain" else None}
