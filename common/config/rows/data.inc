#define NO_CONVERSION "Images are used as the data file holds them."

{"dataloader.dataset_name", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.dataset_name),
 .fallback = "fashion_mnist", .lipizzaner_fallback = "mnist",
 CHOICES({"fashion_mnist", QD_DATASET_FASHION_MNIST}, {"mnist", QD_DATASET_MNIST},
         {"cifar", LACKING}, {"celeba", LACKING}, {"circular", LACKING}, {"grid", LACKING},
         {"gaussian", LACKING}, {"network_traffic", LACKING}, {"mooc", LACKING},
         {"mooc_file", LACKING}),
 .help = "The data, unless `path` is given. It is looked for in `<output_dir>/data/MNIST/raw` "
         "or `<output_dir>/data/FashionMNIST/raw`, and Fashion-MNIST also in "
         "`/usr/share/datasets/fashion-mnist`. Nothing is downloaded."},
{"dataloader.path", QD_TYPE_PATH, QD_FOR_MASTER, FIELD(dataloader.path),
 .help = "An IDX file of unsigned bytes, plain or gzipped, or a folder with one such as "
         "`train-images-idx3-ubyte`, also below `raw/` or `NAME/raw/`. It holds grey images "
         "(rank 3), images with 1 or 3 channels first or last (rank 4) or flat rows (rank 2). "
         "Labels are optional, and lie beside it as `train-labels-idx1-ubyte` does."},
{"dataloader.sha256", QD_TYPE_DIGEST, QD_FOR_MASTER, FIELD(dataloader.sha256),
 .help = "The data's hash, as a run's `config.yml` records it. A difference gives a warning."},
{"dataloader.use_batch", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(dataloader.use_batch),
 .fallback = "true", .help = "`false` makes all the data one batch."},
{"dataloader.batch_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(dataloader.batch_size),
 .fallback = "100", RANGE(1, MILLION), .help = "Samples in a training step."},
{"dataloader.n_batches", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(dataloader.n_batches),
 .fallback = "0", RANGE(0, 1000 * MILLION), .help = "Batches in an iteration. 0 is all."},
{"dataloader.shuffle", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(dataloader.shuffle),
 .fallback = "true", .help = "Take the samples in a new random order in each iteration."},
{"dataloader.sampling_ratio", QD_TYPE_REAL, QD_FIXED, .fallback = "1", RANGE(0, 1),
 .help = "The share of the data that each cell trains on."},
{"dataloader.file_name", QD_TYPE_ANY, QD_NO_EFFECT,
 .help = "The data comes from dataloader.path or dataloader.dataset_name."},
{"dataloader.image_size", QD_TYPE_ANY, QD_UNSUPPORTED, .help = NO_CONVERSION},
{"dataloader.channels", QD_TYPE_ANY, QD_UNSUPPORTED, .help = NO_CONVERSION},
