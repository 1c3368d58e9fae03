# The language-guided strategies on the real sample, with CLIP's own weights: see docs/figures/methods.md.
base:
  dataset: semantickitti
  train_split: 00,01,02,03,04,05,09,10
  val_split: "08"
  text_encoder: clip
  threads: 1
vary:
  strategy: [er_lg_clip, lg_clip]
  order: [standard, easy_to_difficult, difficult_to_easy]
