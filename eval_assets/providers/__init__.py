"""Hosted and local models."""
