"""The `cpu` engine. Importing it compiles its kernels, or loads them from Numba's cache."""

from .engine import CpuEngine

__all__ = ["CpuEngine"]
