"""A model's tool calls: what runs, what is taken from the record, and what waits for a person."""
