"""How a station reaches its workers: the messages, and the two transports."""
