# The paper's table 5: S3DIS, scored on area 5.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: s3dis
  device: cuda
rows:
  - {strategy: ft}
  - {strategy: mas}
  - {strategy: lwf}
  - {strategy: er, memory_size: 20}
  - {strategy: er, memory_size: 50}
  - {strategy: er, memory_size: 100}
  - {strategy: lg_clip}
  - {strategy: joint}
