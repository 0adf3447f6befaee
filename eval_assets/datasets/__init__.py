"""Reading and writing users' golden sets, labels and recorded outputs."""
