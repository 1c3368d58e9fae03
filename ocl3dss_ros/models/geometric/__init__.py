"""The backbone with no learned weights: fixed descriptors, and a random projection of them."""
