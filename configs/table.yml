# Made-up orders in a CSV table. From the repository's root:
#   master --config configs/table.yml --out orders
#   master generate --mixture-source orders -o new-orders.csv --sample-size 1000
# Only the path is needed; docs/tables.md has the other keys.

dataloader:
  path: configs/table.csv
  columns:
    order: identifier           # not learnt; samples get made-up ids
  target: renewed               # scores how well a model learns this from generated rows
