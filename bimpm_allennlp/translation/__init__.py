"""Turns a torch model into the runtime's layers, which predict with no torch."""
