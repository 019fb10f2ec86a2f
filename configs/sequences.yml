# Sequences in an NPY array of [sequences, steps, values]. To make one to try:
#   python3 -c "import numpy as n; n.save('sequences.npy', n.sin(n.arange(30)[:, None] / 4 + 6.3 * n.random.rand(2000, 1, 2)))"
#   master --config configs/sequences.yml

dataloader:
  path: ./sequences.npy
  kind: sequences               # so that square arrays are not taken for images

trainer:
  n_iterations: 100
