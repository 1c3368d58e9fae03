"""Version 2 of `analytic`. Saved models go on using it, so its results never change."""
