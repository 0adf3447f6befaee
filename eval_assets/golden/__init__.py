"""Golden sets: cases, their files and their versions."""
