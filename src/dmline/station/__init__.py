"""One camera's loop, its triggers and verdicts, and what it stores."""
