"""Speculative generation: drafters, the real loop, and the advisor that predicts it."""
