# The paper's figure 4: the weight of MAS's penalty. The values are ours, around its 50.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  strategy: mas
  device: cuda
vary:
  method_weight: [1, 10, 50, 100, 1000]
