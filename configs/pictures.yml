# A folder of your own pictures:
#   master --config configs/pictures.yml --set dataloader.path=DIR
# real.png in the run folder shows what the networks are fed. docs/pictures.md has the rest.

dataloader:
  path: ./pictures              # subfolders are classes, which generate --class can ask for
  image_size: 32                # centre-cropped and resized; 64 is much slower without a GPU
  flip: true                    # mirror at random; turn it off for text, digits and X-rays
