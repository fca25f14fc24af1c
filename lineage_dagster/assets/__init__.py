"""The Dagster face: factories, the resource, the IO manager and automation."""
