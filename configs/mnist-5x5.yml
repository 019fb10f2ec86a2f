# The settings that Lipizzaner's authors published for MNIST. Hours on a laptop; meant for a GPU.
# Its FID compares with theirs only on their classifier: docs/lipizzaner.md says how to get that.

grid:
  size: 5

trainer:
  name: lipizzaner_gan
  n_iterations: 200
  params:
    population_size: 1
    tournament_size: 2
    default_adam_learning_rate: 0.0002
    alpha: 0.0001
    mutation_probability: 0.5
    discriminator_skip_each_nth_step: 1
    mixture_sigma: 0.01
    # score: {features: mnist_cnn.safetensors}

dataloader:
  dataset_name: mnist
  batch_size: 100

network:
  name: four_layer_perceptron
  loss: bceloss

master:
  score_sample_size: 1000   # as many as Lipizzaner scores; more give a lower FID
