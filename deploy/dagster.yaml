# The Dagster instance of a cluster. Put it into the DAGSTER_HOME of `caseline ui` and of each `caseline worker`.
storage:
  postgres:
    # postgresql+psycopg2://USER:PASSWORD@HOST/DATABASE
    postgres_url: {env: CASELINE_POSTGRES_URL}

run_launcher:
  module: pipelines.cluster
  class: Launcher
  config:
    broker: {env: CASELINE_REDIS_URL}
    backend: {env: CASELINE_REDIS_URL}

run_queue:
  # Keep this at the sum of the workers' --runs.
  max_concurrent_runs: 2
  dequeue_interval_seconds: 1

# Fails a run whose worker has died. The sensor then plans what is left of it again.
run_monitoring:
  enabled: true
  poll_interval_seconds: 10
  start_timeout_seconds: 600

retention:
  sensor:
    purge_after_days: {skipped: 1, failure: 30}

telemetry:
  enabled: false
nux:
  enabled: false
