"""Learning from the drive: the ground that the robot drove over teaches the scans that saw it."""
