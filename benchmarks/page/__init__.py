"""The figures of the page, and the README's animation."""
