# The default learner on the synthetic street. It needs no files.
dataset: street
strategy: analytic
output: runs/demo
