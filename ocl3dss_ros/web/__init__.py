"""The page on which a person sees and teaches a learner. It needs no ROS."""
