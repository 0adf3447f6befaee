"""One typed conversation, and the forms in which vendors write it."""
