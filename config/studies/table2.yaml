# The paper's table 2: replay with and without the Dice loss.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  device: cuda
rows:
  - {strategy: er, memory_size: 200}
  - {strategy: er, memory_size: 200, dice: true}
