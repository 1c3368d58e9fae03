# The paper's table 8: each method with and without the Dice loss.
# Give the data set's folder with --data.
base:
  preset: paper
  dataset: scannet
  device: cuda
rows:
  - {strategy: ft}
  - {strategy: ft, dice: true}
  - {strategy: mas}
  - {strategy: mas, dice: true}
  - {strategy: lwf}
  - {strategy: lwf, dice: true}
  - {strategy: er, memory_size: 200}
  - {strategy: er, memory_size: 200, dice: true}
  - {strategy: lg_clip}
  - {strategy: lg_clip, dice: true}
  - {strategy: joint}
