"""Measurements of lineage_dagster. They talk only to loopback servers that they start."""
