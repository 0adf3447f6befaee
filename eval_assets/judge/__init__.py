"""Grading an answer with a model."""
