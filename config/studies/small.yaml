# Three methods in three orders on the synthetic street. It needs no files and no GPU.
base:
  dataset: street
  scenes_per_task: 4
  val_scenes: 2
rows:
  - {strategy: ft}
  - {strategy: partial_er}
  - {strategy: analytic}
vary:
  order: [standard, easy_to_difficult, difficult_to_easy]
