"""The streets: roads and plots on hills, and what stands along them."""
