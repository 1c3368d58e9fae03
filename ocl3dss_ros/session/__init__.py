"""A learner in use, on a robot or on a recording: its edits, undo and saving, without ROS."""
