# A start for a robot's own file: ocl3dss live --config config/live.yaml
topic: /ouster/points
up: z
free_classes: road, sidewalk
keep_fields: t, ring
