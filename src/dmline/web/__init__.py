"""What a process serves over HTTP: metrics and health, and the live page."""
