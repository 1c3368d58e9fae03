# The row ER-500 of the paper's table 6. Give the folder too, as data:=FOLDER or --data FOLDER.
preset: paper
dataset: semantickitti
strategy: er
memory_size: 500
device: cuda
output: runs/paper_semantickitti
