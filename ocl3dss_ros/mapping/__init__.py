"""What is made of a segmented scan: the ground, obstacles, the fused map and its costs."""
