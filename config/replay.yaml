# A small network with replay, on the synthetic street.
dataset: street
strategy: partial_er
memory_size: 8
output: runs/replay
