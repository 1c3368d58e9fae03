# Every strategy on the real sample, on equal inputs and rates: see docs/figures/methods.md.
base:
  dataset: semantickitti
  train_split: 00,01,02,03,04,05,09,10
  val_split: "08"
  text_encoder: minilm
  threads: 1
rows:
  - strategy: analytic
  - inputs: relative
    learning_rate: 0.002
    decoder_learning_rate: 0.02
    vary:
      strategy: [joint, partial_er, er, er_ace, gdumb, mib, yang, mas, ewc, lg_clip, er_lg_clip]
  - inputs: relative
    learning_rate: 0.002
    decoder_learning_rate: 0.02
    vary: {strategy: [ft, lwf], seed: [0, 1, 2]}
  - inputs: descriptors
    learning_rate: 0.005
    decoder_learning_rate: 0.015
    vary:
      strategy: [joint, partial_er, er, er_ace, gdumb, mib, lwf, mas, ewc, ft]
