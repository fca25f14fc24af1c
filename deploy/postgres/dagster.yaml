# Dagster's own storage on Postgres. The URL must start with postgresql+psycopg2://.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

telemetry:
  enabled: false
