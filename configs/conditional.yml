# A class input, a skip connection and the R1 penalty. docs/networks.md explains each.

grid:
  size: 1

trainer:
  n_iterations: 5
  params:
    r1_weight: 0.1

dataloader:
  dataset_name: fashion_mnist

network:
  name: custom
  generator:
    - {type: embedding, outputs: 16, name: label}
    - {type: concat, from: [input, label]}
    - {type: linear, outputs: 256, name: skip}
    - leaky_relu
    - {type: linear, outputs: 256, name: block}
    - {type: add, from: [skip, block]}
    - leaky_relu
    - linear
    - tanh
  discriminator:
    - {type: linear, outputs: 256, name: picture}
    - {type: embedding, outputs: 256, name: label}
    - {type: add, from: [picture, label]}
    - leaky_relu
    - {type: linear, outputs: 256}
    - leaky_relu
    - linear
