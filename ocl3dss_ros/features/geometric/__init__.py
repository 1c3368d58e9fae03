"""Hand-made descriptors of shape, height and appearance, by version, and the grids under them."""
