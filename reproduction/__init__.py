"""Trains the shipped configs over several seeds and writes the tables. See docs/results.md."""
