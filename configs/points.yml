# Eleven points on a circle; it needs no files: master --config configs/points.yml
# ensemble/mixture-1.png in the run folder plots the generated points over the real ones.

dataloader:
  dataset_name: circular        # or grid, which has 36

trainer:
  n_iterations: 10

general:
  logging:
    print_discriminator: true   # shade the plots by what the discriminators take for real
