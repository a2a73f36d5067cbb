import pytest

from kaboo_agui.auth import bearer_tokens
from kaboo_agui.testing import call
from tests.pauses.shapes import over
from tests.threads.kit import APPROVED, Tab, agent, answers, app_of, notes, outcome, report, tab_on

PAY = call("pay", amount=5)


def team():
    return over(agent("payer", PAY, report))


def tab_of(app, caller, **options):
    return Tab(app, headers={"authorization": f"Bearer {caller}"}, **options)


@pytest.fixture
def app(store_url):
    return app_of({"default": team, "second": team}, store_url, auth=bearer_tokens({"ana": "ana", "bob": "bob"}))


async def asks(tab):
    return outcome(await tab.send("Go")) == "interrupt"


async def grant(tab, scope):
    await tab.send("Go")
    assert (await tab.approve(scope=scope)).text == "paid 5"
    return tab


async def test_once_means_once():
    assert await asks(await grant(tab_on(team), "once"))


async def test_a_grant_for_the_thread_holds_there_and_nowhere_else(app):
    tab = await grant(tab_of(app, "ana"), "thread")

    assert not await asks(tab)
    assert notes(tab, "pay") == [5, 5]
    assert await asks(tab_of(app, "ana"))
    assert await asks(tab_of(app, "bob", thread_id=tab.thread_id))
    assert (await tab.http.get("grants")).json() == {"grants": []}


async def test_always_holds_for_the_callers_threads_of_that_agent_until_it_is_revoked(app):
    ana, bob = await grant(tab_of(app, "ana"), "always"), tab_of(app, "bob")

    assert not await asks(tab_of(app, "ana"))
    assert await asks(tab_of(app, "ana", agent="second"))
    assert await asks(bob)
    (listed,) = (await ana.http.get("grants")).json()["grants"]
    assert (listed["agentId"], listed["tool"], listed["scope"]) == ("default", "pay", "always")
    assert (await bob.http.get("grants")).json() == {"grants": []}
    assert (await bob.http.delete(f"grants/{listed['id']}")).status_code == 404

    assert (await ana.http.delete(f"grants/{listed['id']}")).status_code == 204
    assert await asks(ana)


async def test_deleting_a_thread_removes_its_grant_and_keeps_always(app):
    for scope, caller, asks_again in [("thread", "ana", True), ("always", "bob", False)]:
        tab = await grant(tab_of(app, caller), scope)
        await tab.http.delete(f"threads/{tab.thread_id}")

        assert await asks(tab.another()) == asks_again


async def test_a_grant_outlasts_the_server(shared_store_url):
    tab = await grant(tab_on(team, shared_store_url), "thread")

    assert not await asks(tab.another(app_of(team, shared_store_url)))


async def test_always_is_offered_only_with_auth_and_cannot_be_claimed_without():
    signed_in = tab_of(app_of(team, auth=bearer_tokens({"ana": "ana"})), "ana")
    assert (await signed_in.send("Go")).interrupts[0]["metadata"]["scopes"] == ["once", "thread", "always"]

    tab = await grant(tab_on(team), "always")

    assert await asks(tab.another(thread_id="other"))


@pytest.mark.parametrize("payload", [{"status": "cancelled"}, {"status": "maybe"}, {**APPROVED, "tool_input": 1}])
async def test_a_refusal_grants_nothing(payload):
    tab = tab_on(team)
    await tab.send("Go")

    await tab.resume({**payload, "scope": "thread"})

    assert await asks(tab)


async def test_a_grant_covers_later_calls_of_that_tool_but_not_one_denied_beside_it():
    tab = tab_on(
        lambda: agent("lead", [PAY, PAY], call("pay", amount=9), call("look"), report), approve=["pay", "look"]
    )
    paused = await tab.send("Go")

    run = await tab.run(resume=answers(paused, {**APPROVED, "scope": "thread"}, {"status": "cancelled"}))

    assert notes(tab, "pay") == [5, 9]
    assert [pause["metadata"]["tool_name"] for pause in run.interrupts] == ["look"]
