# The paper's table 1: fine-tuning with and without augmentation.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  device: cuda
rows:
  - {strategy: ft}
  - {strategy: ft, augment: true}
