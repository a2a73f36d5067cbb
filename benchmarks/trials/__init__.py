"""Trials of the server under load, faults and bad input."""
