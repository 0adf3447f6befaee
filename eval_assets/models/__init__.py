"""Clients for hosted and local models."""
