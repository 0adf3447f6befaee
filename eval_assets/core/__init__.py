"""The values that every layer shares: cases, answers, settings, hashes and errors."""
