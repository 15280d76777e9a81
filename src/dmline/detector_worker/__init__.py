"""Finds where codes are: grey pixels in, quads out."""
