# Dagster on SQLite, for one machine. Copy it into DAGSTER_HOME.
telemetry:
  enabled: false
nux:
  enabled: false
