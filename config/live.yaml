# A start for a robot's own file: ocl3dss live --config config/live.yaml
topic: /ouster/points
free_classes: road, sidewalk
# With poses, from TF or odometry, these steady the labels and give a grid for Nav2.
fuse: true
class_costs: road=0, sidewalk=30
min_range: 0.5
keep_fields: t, ring
