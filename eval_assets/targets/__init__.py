"""What is under test: a prompted model, user code or recorded outputs."""
