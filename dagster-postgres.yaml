# Dagster in the ledger's database, for a team. Copy it to DAGSTER_HOME/dagster.yaml.
storage:
  custom:
    # Dagster's own Postgres storage, made to take a plain postgresql:// address.
    module: eval_assets.defs.postgres_storage
    class: PostgresStorage
    config:
      postgres_url:
        env: EVAL_ASSETS_DATABASE_URL
# A step's printed output would stay on the disk of the machine that ran it. Its events are in the database.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
telemetry:
  enabled: false
nux:
  enabled: false
# The daemon fails a run that never starts, never stops when cancelled, or outlives this limit.
run_monitoring:
  enabled: true
  max_runtime_seconds: 43200
