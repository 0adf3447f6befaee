"""Running and versioning the code of a user."""
