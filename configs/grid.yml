# A 2x2 grid on Fashion-MNIST, on this machine: master --config configs/grid.yml
# Every key is optional; docs/config.md lists them all.

grid:
  size: 2                       # cells along each edge
  regions: clusters             # each cell ends on its own part of each class; auto needs a longer run

trainer:
  n_iterations: 20              # more gives sharper pictures

dataloader:
  dataset_name: fashion_mnist   # from Debian's package dataset-fashion-mnist
  # path: DIR_OR_FILE           # or your own data: docs/data.md
  n_batches: 180                # in an iteration; 0 is a whole pass

master:
  score_sample_size: 2000

general:
  output_dir: ./output
  seed: 1
