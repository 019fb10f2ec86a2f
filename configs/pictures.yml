# A folder of your own pictures:
#   master --config configs/pictures.yml --set dataloader.path=DIR
# real.png in the run folder shows what the networks are fed.

dataloader:
  path: ./pictures              # subfolders are classes, which make the score more telling
  image_size: 32                # centre-cropped and resized; 64 is much slower without a GPU
  channels: 3                   # 1 is grey
  flip: true                    # mirror at random; turn it off for text and digits
  batch_size: 64
