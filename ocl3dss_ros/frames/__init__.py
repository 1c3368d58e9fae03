"""Where clouds are: the TF tree, the sources of poses, and the mounting of the lidars."""
