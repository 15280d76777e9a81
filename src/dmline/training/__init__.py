"""Generates labelled pictures and trains the networks on them. Needs the `torch` extra."""
