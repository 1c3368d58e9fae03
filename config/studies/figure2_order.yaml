# The paper's figure 2: three task orders. Its text names no methods, so these are our choice.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  device: cuda
rows:
  - {strategy: ft}
  - {strategy: mas}
  - {strategy: lwf}
  - {strategy: er, memory_size: 200}
  - {strategy: lg_clip}
vary:
  order: [standard, easy_to_difficult, difficult_to_easy]
