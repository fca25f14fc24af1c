"""Calls, time and memory, beside the peers. Run it as `python -m benchmarks.speed`."""
