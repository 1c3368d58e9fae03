# The paper's table 9: the transformer decoder against the convolutional one.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  device: cuda
rows:
  - {strategy: ft, decoder: transformer}
  - {strategy: ft}
  - {strategy: mas, decoder: transformer}
  - {strategy: mas}
  - {strategy: lwf, decoder: transformer}
  - {strategy: lwf}
  - {strategy: er, memory_size: 50, decoder: transformer}
  - {strategy: er, memory_size: 50}
  - {strategy: er, memory_size: 200, decoder: transformer}
  - {strategy: er, memory_size: 200}
  - {strategy: er, memory_size: 400, decoder: transformer}
  - {strategy: er, memory_size: 400}
  - {strategy: lg_clip, decoder: transformer}
  - {strategy: lg_clip}
