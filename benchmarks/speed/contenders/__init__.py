"""The programs that are timed. Each is its own process, and works in its current folder."""
