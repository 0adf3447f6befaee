"""The demo. A wheel carries its project in `data/` here."""
