# A small DCGAN on Fashion-MNIST, in one cell.

grid:
  size: 1

trainer:
  n_iterations: 3

dataloader:
  dataset_name: fashion_mnist

network:
  name: convolutional
  width: 16   # 64 is the published DCGAN
