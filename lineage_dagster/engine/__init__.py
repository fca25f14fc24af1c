"""A step's result from edits, stored answers or live calls, and the plan of it. No Dagster."""
