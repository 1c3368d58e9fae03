"""The nodes. They only translate messages; the core knows nothing of ROS."""
