"""What stands in the worlds. A thing is a few shapes in its own frame, on the ground at z = 0."""
