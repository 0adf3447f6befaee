"""The ledger and the results. The only code with SQL or Parquet."""
