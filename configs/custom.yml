# Your own networks, as lists of layers. docs/networks.md has every type.

grid:
  size: 1

trainer:
  n_iterations: 5

dataloader:
  dataset_name: fashion_mnist

network:
  name: custom
  latent_size: 64
  generator:
    - {type: linear, outputs: 1568}
    - {type: reshape, shape: [32, 7, 7]}
    - batch_norm
    - relu
    - upsample
    - {type: convolution, outputs: 16, kernel: 3, padding: 1}
    - relu
    - {type: transposed_convolution, kernel: 4, stride: 2, padding: 1}
    - tanh
  discriminator:
    - {type: convolution, outputs: 16, kernel: 4, stride: 2, padding: 1, spectral_norm: true}
    - leaky_relu
    - {type: convolution, outputs: 32, kernel: 4, stride: 2, padding: 1}
    - batch_norm
    - leaky_relu
    - {type: dropout, rate: 0.2}
    - linear
