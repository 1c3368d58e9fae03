"""Voxel grids, reductions, rigid transforms and range images."""
