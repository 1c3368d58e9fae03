"""Hand-made descriptors of shape, height and appearance, by version, and what both share."""
