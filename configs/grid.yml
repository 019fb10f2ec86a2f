# A 2x2 grid on Fashion-MNIST, on this machine: master --config configs/grid.yml
# Every key is optional; docs/config.md lists them all.

grid:
  size: 2                       # cells along each edge

trainer:
  n_iterations: 10              # passes over the data; more gives sharper pictures

dataloader:
  dataset_name: fashion_mnist   # from Debian's package dataset-fashion-mnist
  # path: DIR_OR_FILE           # or your own data: docs/data.md
  batch_size: 100

general:
  output_dir: ./output
  seed: 1
