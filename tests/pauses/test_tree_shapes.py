"""Every shape of tree pauses in one process and goes on in another."""

from itertools import cycle

import httpx
import pytest

from tests.pauses.shapes import SHAPES, app_on
from tests.support import ServerProcess, assert_valid
from tests.threads.kit import APPROVED, Tab, assert_replays, model_calls, notes, outcome

every_shape = pytest.mark.parametrize("name", SHAPES)
ANSWERED = {"approval": "paid 5", "question": "Oslo", "interrupt": "confirmed yes"}


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    arguments = "serve", "tests.pauses.shapes:app", "--store", f"sqlite:///{folder}/threads.db"
    env = {"LEDGER": str(folder / "ledger")}
    with ServerProcess(*arguments, env=env) as one, ServerProcess(*arguments, env=env) as two:
        yield one.url, two.url, env["LEDGER"]


@pytest.fixture
def urls(processes, monkeypatch):
    monkeypatch.setenv("LEDGER", processes[2])
    return cycle(processes[:2])


@every_shape
@pytest.mark.parametrize("pause", ANSWERED)
async def test_a_pause_goes_on_in_another_process_with_nothing_repeated(urls, name, pause):
    shape, tab, body = SHAPES[name], Tab(next(urls), agent=name), {"forwardedProps": {"pause": pause}}
    runs, asked = [await tab.send("Go", **body)], []
    assert notes(tab, "pay") == notes(tab, "confirmed") == []

    while waiting := runs[-1].interrupts or runs[-1].pending_calls:
        tab.http.base_url = httpx.URL(next(urls))
        if pause == "question":
            asked.append(waiting[0]["id"])  # One at a time, so that the others pause again.
            runs.append(await tab.answer(waiting[0], "Oslo", **body))
        else:
            asked += [each["id"] for each in waiting]
            entry = {"status": "resolved", "payload": APPROVED if pause == "approval" else "yes"}
            runs.append(await tab.run(resume=[{"interruptId": each["id"], **entry} for each in waiting], **body))
        assert len(asked) <= shape.answers

    assert [run.error for run in runs if run.error] == []
    assert ANSWERED[pause] in runs[-1].text
    assert len(set(asked)) == shape.answers
    assert model_calls(tab) == shape.model_calls
    assert len(notes(tab, "pay")) == (shape.answers if pause == "approval" else 0)
    assert len(notes(tab, "confirmed")) == (shape.answers if pause == "interrupt" else 0)
    looks = notes(tab, "look")
    assert looks.count("before") == looks.count("beside") in (0, shape.answers)
    unfinished = [card.title for card in runs[-1].activity.groups.values() if card.status != "completed"]
    assert unfinished == (["broken"] if "broken" in shape.model_calls else [])
    await assert_replays(tab, *runs)


@pytest.fixture(scope="module")
def app():
    return app_on("memory://")


@every_shape
async def test_a_denial_runs_nothing_and_the_tree_finishes(app, name):
    tab = Tab(app, agent=name)
    runs = [await tab.send("Go")]
    while runs[-1].interrupts:
        runs.append(await tab.deny("too dear"))

    assert (runs[-1].error, notes(tab, "pay")) == (None, [])
    assert "too dear" in runs[-1].text
    assert model_calls(tab) == SHAPES[name].model_calls
    assert_valid(*runs)


@every_shape
async def test_a_new_message_closes_the_pause_and_starts_a_turn_that_can_finish(app, name):
    tab = Tab(app, agent=name)
    first = await tab.send("Go")

    run = await tab.send("Start over")
    assert (outcome(run), notes(tab, "pay")) == ("interrupt", [])
    assert all(run.activity.groups[id].status != "interrupted" for id in first.activity.groups)
    while run.interrupts:
        run = await tab.approve()

    assert run.error is None
    assert len(notes(tab, "pay")) == SHAPES[name].answers
    await assert_replays(tab, run)
