"""The steps from each format of the store to the next."""
