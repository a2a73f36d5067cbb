"""Threads, runs and events, in SQLite or PostgreSQL."""

from ._database import StoreError, StoreUnavailable
from ._store import Store, Summary, open_store
from ._thread import DROPPED, Entry, Hold, Key, Kind, Signal, Thread, mark

__all__ = [
    "DROPPED",
    "Entry",
    "Hold",
    "Key",
    "Kind",
    "Signal",
    "Store",
    "StoreError",
    "StoreUnavailable",
    "Summary",
    "Thread",
    "mark",
    "open_store",
]
