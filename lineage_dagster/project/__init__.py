"""Load a project and act on it."""
