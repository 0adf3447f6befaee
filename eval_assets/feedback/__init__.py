"""From production failures to golden cases: intake, redaction, clustering and curation."""
