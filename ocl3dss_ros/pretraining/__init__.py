"""Training the pretrained network on the worlds. It needs NumPy and Numba alone."""
