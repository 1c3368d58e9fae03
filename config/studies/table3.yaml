# The paper's table 3: replay with little memory.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  device: cuda
rows:
  - {strategy: er, memory_size: 50}
  - {strategy: er, memory_size: 2}
  - {strategy: er, memory_size: 1}
  - {strategy: er_lg_clip, memory_size: 1}
