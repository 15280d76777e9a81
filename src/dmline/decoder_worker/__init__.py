"""Reads what a quad holds: rectify, fit the grid, read the modules, pass the gate."""
