# The paper's strategies and ours on the synthetic rooms, with their defaults: see docs/figures/methods.md.
base:
  dataset: rooms
  text_encoder: minilm
  threads: 1
vary:
  strategy: [analytic, partial_er, joint, er, ft, lwf, mas, yang, lg_clip, er_lg_clip]
