"""Labelling a bag or cloud files with a saved learner, offline."""
