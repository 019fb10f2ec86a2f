# Made-up orders in a CSV table. From the repository's root:
#   master --config configs/table.yml --out orders
#   master generate --mixture-source orders -o new-orders --sample-size 1000

dataloader:
  path: configs/table.csv
  columns:                      # optional: types are found from the cells
    order: ignore               # ids and free text cannot be learnt
    seats: integer

trainer:
  n_iterations: 500             # 400 rows make only four steps a pass
