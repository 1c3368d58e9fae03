"""Clicks and marks that hold where they were made, and travel by the poses and the tracks."""
