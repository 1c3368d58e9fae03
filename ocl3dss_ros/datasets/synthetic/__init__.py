"""Worlds that need no download: seeded scenes, seen by a simulated scanner."""
