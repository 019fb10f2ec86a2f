# Made-up orders in a CSV table. From the repository's root:
#   master --config configs/table.yml --out orders
#   master generate --mixture-source orders -o new-orders --sample-size 1000

dataloader:
  path: configs/table.csv
  columns:                      # optional: types are found from the cells
    order: identifier           # not learnt; samples get made-up ids
    seats: integer
  batch_size: 200               # large batches keep the rare categories

trainer:
  n_iterations: 4000            # 400 rows make two steps a pass; frequencies settle late
  params:
    default_adam_learning_rate: 0.0005
    discriminator_skip_each_nth_step: 0   # a discriminator that lags lets a table collapse
