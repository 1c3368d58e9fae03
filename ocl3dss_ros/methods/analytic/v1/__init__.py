"""Version 1 of `analytic`, which the models of release 0.1.0 go on using. It never changes."""
