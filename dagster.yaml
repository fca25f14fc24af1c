# The Dagster instance of `lineage run` and `make ui`. Both keep its SQLite files in
# .lineage/dagster/. For Postgres, see deploy/postgres/.
telemetry:
  enabled: false
