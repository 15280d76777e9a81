"""Draws marks, surfaces and belts whose truth is known, for training, tests and the demo."""
