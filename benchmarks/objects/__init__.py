"""The figures of objects, tracks and what moves."""
