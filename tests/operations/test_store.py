"""The store's own interface, the same on all three."""

import asyncio
import time

import pytest

from kaboo_agui.store import DROPPED, Entry, Hold, Key, Kind, Signal, Thread, mark, open_store

KEY = Key("ann", "default", "thread")
END = [Entry(Kind.EVENTS, 1, 1, b"end")]


@pytest.fixture
async def store(store_url):
    store = open_store(store_url)
    yield store
    await store.close()


async def begin(store, holder, key=KEY, entries=(), marks=()):
    def work(thread):
        is_ours = not thread.holder and thread.begin(holder, "run", key.thread_id, marks, entries)
        return Hold(thread.id, holder) if is_ours else None

    return await store.write(key, work)


async def add_run(store, key=KEY, entries=(), marks=()):
    with store.holder() as holder:
        assert await store.finish(await begin(store, holder, key, entries, marks), END, had_progress=False)


async def entries(store, kind, key=KEY):
    return await store.read(key, lambda thread: thread.entries(kind))


async def names(store, caller="ann", limit=500, before=None, archived=False):
    found = await store.threads(caller, "default", limit=limit, before=before, archived=archived)
    return [thread.name for thread in found]


async def row_counts(store):
    tables = ("threads", "log", "marks", "grants")
    return await store.read(KEY, lambda thread: [thread.sql(f"SELECT count(*) FROM kaboo_{t}")[0][0] for t in tables])


async def test_entries_come_back_exact_and_in_order(store):
    many = [Entry(Kind.MESSAGE, n, 1, b"%d" % n) for n in range(1200)]
    many += [Entry(Kind.MESSAGE, 1200, 1, bytes(range(256)) * 8000), Entry(Kind.MESSAGE, 2**40, 1, b"")]
    await add_run(store, entries=many[::-1])

    assert await entries(store, Kind.MESSAGE) == many
    assert await store.read(KEY, lambda thread: thread.entries(Kind.MESSAGE, 5, 7)) == many[5:7]
    assert await store.read(KEY, lambda thread: thread.last(Kind.MESSAGE)) == many[-1]


async def test_each_key_names_a_thread_of_its_own(store):
    distinct = "".join(chr(0x20000 + n * 97) for n in range(256))
    ids = ["thread", "Thread", "thread ", "1", "01", "%s ? '; --", "é", "e\u0301", distinct]
    keys = [*(KEY._replace(thread_id=id) for id in ids), KEY._replace(agent="other"), KEY._replace(caller="")]
    keys.append(Key(distinct[::-1], "default", distinct))
    for key in keys:
        await add_run(store, key, [Entry(Kind.INPUT, 1, 1, repr(key).encode())])

    assert [(await entries(store, Kind.INPUT, key))[0].body.decode() for key in keys] == list(map(repr, keys))


async def test_work_that_fails_writes_nothing_and_spoils_no_other(store):
    def work(thread):
        thread.begin("1:1", "run", thread.key.thread_id, [], [])
        if int(thread.key.thread_id) % 2:
            raise KeyError

    keys = [KEY._replace(thread_id=str(n)) for n in range(10)]
    results = await asyncio.gather(*(store.write(key, work) for key in keys), return_exceptions=True)

    assert [isinstance(result, KeyError) for result in results] == [False, True] * 5
    assert sorted(await names(store)) == ["0", "2", "4", "6", "8"]


@pytest.mark.parametrize("is_new", [True, False])
async def test_of_many_that_take_a_thread_one_gets_it(store, is_new):
    if not is_new:
        await add_run(store)

    holds = await asyncio.gather(*(begin(store, f"1:{n}") for n in range(20)))

    assert len([hold for hold in holds if hold]) == 1


async def test_progress_lasts_until_the_end_which_can_be_written_twice(store):
    with store.holder() as holder:
        hold, progress = await begin(store, holder), [Entry(Kind.PROGRESS, 0, 1, b"so far")]
        for _ in range(2):
            assert await store.save_progress({hold: progress}) == {hold: Signal.NONE}
        assert await entries(store, Kind.PROGRESS) == progress

        assert [await store.finish(hold, END, had_progress=True) for _ in range(2)] == [True, True]

    assert (await entries(store, Kind.PROGRESS), await entries(store, Kind.EVENTS)) == ([], END)


@pytest.mark.parametrize("take_away", [lambda thread: thread.end_abandoned_run([]), Thread.delete])
async def test_a_lost_hold_writes_nothing(store, take_away):
    with store.holder() as first, store.holder() as second:
        lost = await begin(store, first)
        await store.write(KEY, take_away)
        hold = await begin(store, second)

        assert await store.save_progress({lost: [Entry(Kind.PROGRESS, 0, 1, b"late")]}) == {}
        assert not await store.finish(lost, END, had_progress=True)
        assert await store.signals([lost, hold]) == {hold: Signal.NONE}
    assert await entries(store, Kind.PROGRESS) + await entries(store, Kind.EVENTS) == []


async def test_a_thread_is_abandoned_once_its_holder_has_left(store):
    with store.holder() as holder:
        await begin(store, holder)
        assert not await store.read(KEY, lambda thread: thread.is_abandoned)
    assert await store.read(KEY, lambda thread: thread.is_abandoned)


async def test_a_stop_outranks_a_follower_and_ends_with_its_run(store):
    with store.holder() as holder:
        hold = await begin(store, holder)
        await store.write(KEY, lambda thread: thread.send(Signal.STOP))
        await store.write(KEY, lambda thread: thread.send(Signal.FOLLOWED))
        assert await store.signals([hold]) == {hold: Signal.STOP}
        await store.finish(hold, END, had_progress=False)

        hold = await begin(store, holder)
        assert await store.signals([hold]) == {hold: Signal.NONE}


async def test_rewinding_drops_later_entries_and_keeps_their_marks(store):
    marks = [mark("user", "first"), -(2**63), 2**63 - 1]
    for run, value in enumerate(marks, 1):
        await add_run(store, entries=[Entry(Kind.INPUT, run, run, b"")], marks=[value])

    await store.write(KEY, lambda thread: thread.rewind(2))

    assert [entry.run for entry in await entries(store, Kind.INPUT)] == [1]
    found = await store.read(KEY, lambda thread: thread.marks([*marks, 7]))
    assert found == dict(zip(marks, [1, DROPPED, DROPPED], strict=True))


async def test_threads_are_listed_by_caller_in_pages(store):
    for name in "abcde":
        await add_run(store, KEY._replace(thread_id=name))
    await store.write(KEY._replace(thread_id="b"), lambda thread: thread.archive(True))
    last = (await store.threads("ann", "default", limit=2, before=None, archived=False))[-1]

    assert await names(store, limit=2) == ["e", "d"]
    assert await names(store, before=(last.updated_at, last.id)) == ["c", "a"]
    assert await names(store, archived=True) == list("edcba")
    assert await names(store, "bob") == []


async def test_grants_reach_as_far_as_their_scope(store):
    await add_run(store)
    await store.write(KEY, lambda thread: [thread.grant("here", always=False), thread.grant("all", always=True)])
    keys = [KEY, KEY._replace(thread_id="new"), KEY._replace(caller="bob"), KEY._replace(agent="other")]

    assert [await store.read(key, Thread.grants) for key in keys] == [{"here", "all"}, {"all"}, set(), set()]
    assert [grant[:2] for grant in await store.grants("ann")] == [("default", "all")]
    assert [await store.revoke(caller, "default", "all") for caller in ("bob", "ann", "ann")] == [False, True, False]
    assert await store.read(KEY, Thread.grants) == {"here"}


async def test_deleting_leaves_only_the_callers_own_grants(store):
    await add_run(store, marks=[1])
    await store.write(KEY, lambda thread: [thread.grant("here", always=False), thread.grant("all", always=True)])

    await store.write(KEY._replace(thread_id="unknown"), Thread.delete)
    assert await row_counts(store) == [1, 1, 1, 2]
    await store.write(KEY, Thread.delete)
    assert await row_counts(store) == [0, 0, 0, 1]


async def test_pruning_takes_old_threads_and_spares_live_ones(store):
    await asyncio.gather(*(add_run(store, KEY._replace(thread_id=str(n)), marks=[1]) for n in range(210)))
    with store.holder() as holder:
        await begin(store, holder, KEY._replace(thread_id="live"))
        two_hours_ago = int((time.time() - 7200) * 1000)
        await store.write(KEY, lambda thread: thread.sql("UPDATE kaboo_threads SET updated_at = ?", [two_hours_ago]))
        await add_run(store, KEY._replace(thread_id="7"))

        assert [await store.prune(hours * 3600) for hours in (3, 1)] == [0, 209]

    assert await names(store) == ["7", "live"]
    assert await row_counts(store) == [2, 1, 1, 0]


async def test_many_that_open_an_empty_store_at_once_all_succeed(shared_store_url):
    stores = [open_store(shared_store_url) for _ in range(6)]

    await asyncio.gather(*(add_run(store, KEY._replace(thread_id=str(n))) for n, store in enumerate(stores)))
    await asyncio.gather(*(store.close() for store in stores))

    assert sorted(await names(stores[0])) == list("012345")
    await stores[0].close()


async def test_all_who_ask_at_once_learn_that_a_process_is_gone(shared_store_url):
    gone, store = open_store(shared_store_url, 600), open_store(shared_store_url, 600)
    with gone.holder() as holder:
        await begin(gone, holder)

    def look_slowly(thread):
        time.sleep(0.05)
        return thread.is_abandoned

    assert not await store.read(KEY, look_slowly)
    await gone.close()
    await asyncio.sleep(0.5)  # PostgreSQL ends the session after the client has left.
    assert await asyncio.gather(*(store.read(KEY, look_slowly) for _ in range(12))) == [True] * 12
    await store.close()
