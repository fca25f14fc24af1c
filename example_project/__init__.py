"""A policy memo for an invented town, kept up to date from its sources."""
