# Dagster on SQLite, for one machine. Copy it into DAGSTER_HOME.
telemetry:
  enabled: false
nux:
  enabled: false
# The daemon fails a run that never starts, never stops when cancelled, or outlives this limit.
run_monitoring:
  enabled: true
  max_runtime_seconds: 43200
