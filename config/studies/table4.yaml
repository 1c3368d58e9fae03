# The paper's table 4 and figures 5 and 6: every method on ScanNet.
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
  - {strategy: er, memory_size: 200}
  - {strategy: er, memory_size: 400}
  - {strategy: yang}
  - {strategy: lg_clip}
  - {strategy: joint}
