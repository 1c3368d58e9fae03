# The paper's table 7: forgetting by class. Its runs are among those of table 4.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  device: cuda
rows:
  - {strategy: ft}
  - {strategy: mas}
  - {strategy: lwf}
  - {strategy: er, memory_size: 50}
  - {strategy: yang}
  - {strategy: lg_clip}
