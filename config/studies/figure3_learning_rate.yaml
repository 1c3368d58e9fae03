# The paper's figure 3: fine-tuning's learning rate. Its text gives no values, so these are ours.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  strategy: ft
  device: cuda
vary:
  learning_rate: [0.01, 0.001, 0.0001, 0.00001]
