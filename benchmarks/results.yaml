# Every strategy on the real sample, in three orders: the table of docs/results.md.
base:
  dataset: semantickitti
  train_split: 00,01,02,03,04,05,09,10
  val_split: "08"
  text_encoder: minilm
  threads: 1
rows:
  - strategy: joint
  - vary:
      strategy: [partial_er, er, ft, analytic, lwf, mas, yang, lg_clip, er_lg_clip]
      order: [standard, easy_to_difficult, difficult_to_easy]
