"""How the geometric kernels are compiled."""

from numba import njit

# No Numba threading layer is used, because workqueue aborts when two threads call at once.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "arcp"})
