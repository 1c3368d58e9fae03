"""Instances, tracks and what moves. tracker.py is the place to start."""
