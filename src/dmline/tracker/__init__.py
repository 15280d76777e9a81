"""Follows parts from frame to frame, and says what to search and decode next. No I/O."""
