"""The figures of the sparse convolution engines."""
