"""Moved to readers/geometry.py."""

from ragpipe.readers.geometry import ACROSS, DOWN, Box

__all__ = ["ACROSS", "DOWN", "Box"]
