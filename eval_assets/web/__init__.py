"""The workbench: pages over the store, and over the functions that the command line calls."""
