"""Bags and folders of clouds: one way to read them, and the exporters that label them."""
