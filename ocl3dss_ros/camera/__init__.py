"""Labels for a lidar's points from a camera's images. Only `clip` needs torch."""
