# Which learning rate suits Fashion-MNIST? master sweep --config configs/sweep.yml
# docs/sweeps.md has random search, folders of configs and clusters.

grid: {size: 1}
trainer: {n_iterations: 2}      # short trials
dataloader: {dataset_name: fashion_mnist}
master: {score_sample_size: 2000}

sweep:
  seeds: 2
  grid:
    trainer.params.default_adam_learning_rate: [0.0003, 0.001, 0.003]
  final: {trainer.n_iterations: 10, grid.size: 2}   # then the best one, at full length
