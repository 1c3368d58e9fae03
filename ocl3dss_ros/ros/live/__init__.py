"""The learner on a robot. node.py wires the parts."""
