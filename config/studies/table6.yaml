# The paper's table 6: SemanticKITTI, trained on sequence 00 and scored on 08.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: semantickitti
  device: cuda
rows:
  - {strategy: ft}
  - {strategy: mas}
  - {strategy: lwf}
  - {strategy: er, memory_size: 200}
  - {strategy: er, memory_size: 500}
  - {strategy: er, memory_size: 1000}
  - {strategy: lg_clip}
  - {strategy: joint}
