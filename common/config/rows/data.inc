{"dataloader.dataset_name", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.dataset_name),
 .fallback = "fashion_mnist", .lipizzaner_fallback = "mnist",
 CHOICES({"fashion_mnist", QD_DATASET_FASHION_MNIST}, {"mnist", QD_DATASET_MNIST},
         {"cifar", QD_DATASET_CIFAR}, {"cifar10", QD_DATASET_CIFAR}, {"celeba", QD_DATASET_CELEBA},
         {"network_traffic", QD_DATASET_NETWORK_TRAFFIC}, {"mooc_file", QD_DATASET_MOOC_FILE},
         {"circular", QD_DATASET_CIRCULAR}, {"grid", QD_DATASET_GRID},
         {"gaussian", QD_DATASET_GAUSSIAN}, {"mooc", QD_DATASET_MOOC}),
 .help = "The data, unless `path` is given. Files are looked for in `<output_dir>/data`; "
         "`mnist`, `fashion_mnist` and `cifar` are downloaded there if they are absent."},
{"dataloader.path", QD_TYPE_PATH, QD_FOR_MASTER, FIELD(dataloader.path),
 .help = "Your own data: a folder or zip file of pictures, a TIFF stack, a CSV or TSV table, an "
         "NPY or NPZ array, or IDX or CIFAR-10 files or their folder."},
{"dataloader.file_name", QD_TYPE_PATH, QD_FOR_MASTER, FIELD(dataloader.file_name),
 .help = "The table of `dataset_name: mooc_file`."},
{"dataloader.sha256", QD_TYPE_DIGEST, QD_FOR_MASTER, FIELD(dataloader.sha256),
 .help = "The data's hash, as a run's `config.yml` records it. A difference gives a warning."},
{"dataloader.kind", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.kind), .fallback = "auto",
 CHOICES({"auto", QD_ARRAY_AUTO}, {"images", QD_ARRAY_IMAGES}, {"sequences", QD_ARRAY_SEQUENCES}),
 .help = "What an NPY array holds. With three axes, `auto` takes bytes, and squares of 8 or more, "
         "for images, and all else for sequences."},
{"dataloader.formats", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.formats), .fallback = "all",
 CHOICES({"all", QD_FORMATS_ALL}, {"basic", QD_FORMATS_BASIC}),
 .help = "The pictures that are read from a folder. `basic` takes only PNG, JPEG, and the first "
         "page of a TIFF with unsigned values of up to 16 bits."},
{"dataloader.image_size", QD_TYPE_IMAGE_SIZE, QD_FOR_MASTER, FIELD(dataloader.image_size),
 .fallback = "auto",
 .help = "The size that images are cropped and resized to; one number gives a square. `auto` keeps "
         "arrays and small images of one size as they are, and gives other images at most as many "
         "pixels as 64x64, in their own proportions. `square` crops those to a square."},
{"dataloader.channels", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.channels),
 .fallback = "auto", CHOICES({"auto", 0}, {"stored", QD_CHANNELS_STORED}, {"1", 1}, {"3", 3}),
 .help = "Grey or colour. `auto` is colour if any pixel is, and `stored` if any image is stored in "
         "colour. Both keep any other number of channels."},
{"dataloader.alpha", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.alpha), .fallback = "auto",
 CHOICES({"auto", QD_ALPHA_AUTO}, {"keep", QD_ALPHA_KEEP}, {"white", QD_ALPHA_WHITE}),
 .help = "`keep` learns transparency as a further channel, and `white` lays images over white; both "
         "take the last of an array's 2 or 4 channels for alpha. `auto` keeps it if any pixel is "
         "transparent and `channels` is no number."},
{"dataloader.precision", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.precision),
 .fallback = "auto", CHOICES({"auto", QD_PRECISION_AUTO}, {"bytes", QD_PRECISION_BYTES}),
 .help = "`auto` keeps images in their own type and units. `bytes` turns them into 0 to 255."},
{"dataloader.range", QD_TYPE_REAL_PAIR_OR_AUTO, QD_FOR_MASTER, FIELD(dataloader.range),
 .fallback = "auto", RANGE(-1e30, 1e30), .automatic = QD_RANGE_AUTO,
 .help = "The lowest and the highest value of images that are learnt, as in `[-1000, 400]`. Others "
         "are clipped. `auto` is the range that the values use, without hot pixels."},
{"dataloader.hold_out", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.hold_out),
 .fallback = "auto", CHOICES({"auto", QD_HOLD_OUT_AUTO}, {"none", QD_HOLD_OUT_NONE}),
 .help = "`auto` keeps folders and NPZ arrays named `test`, `testing`, `val`, `valid` or "
         "`validation` out of training, and scores against their pictures."},
{"dataloader.labels", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.labels),
 .fallback = "auto", CHOICES({"auto", QD_LABELS_AUTO}, {"none", QD_LABELS_NONE}),
 .help = "`auto` takes subfolders, or a set's own labels, for classes. Scores use them, and so "
         "do networks with a class input."},
{"dataloader.flip", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(dataloader.flip), .fallback = "false",
 .help = "Mirror each training image left to right, with probability 1/2."},
{"dataloader.columns", QD_TYPE_OWN, QD_FOR_MASTER, .codec = &qd_columns_codec,
 .help = "A list such as `[age, zip: category]` selects a table's columns. A mapping such as "
         "`{id: ignore, zip: category}` keeps those that it does not name. Types are `auto`, "
         "`real`, `integer`, `category`, `date`, `identifier` (not learnt; samples get made-up "
         "values), `text` (a category, unless it identifies people) "
         "and `ignore`. Without a header, names are 1, 2, 3..."},
{"dataloader.lookups", QD_TYPE_OWN, QD_FOR_MASTER, .codec = &qd_lookups_codec,
 .help = "Columns that another determines. `auto` finds them, and the values that never occur "
         "together; `none` does neither. `[[zip, city]]` looks up `city` by `zip` and no other "
         "column, and `[auto, [zip, city]]` adds that to those found."},
{"dataloader.orders", QD_TYPE_OWN, QD_FOR_MASTER, .codec = &qd_orders_codec,
 .help = "Pairs of columns whose second is never below the first, as in `[[start, end]]`. `auto` "
         "and `none` work as for `lookups`."},
{"dataloader.sequence_id", QD_TYPE_TEXT, QD_FOR_MASTER, FIELD(dataloader.sequence_id),
 .help = "In a long table, the column that says which sequence a row belongs to."},
{"dataloader.sequence_time", QD_TYPE_TEXT, QD_FOR_MASTER, FIELD(dataloader.sequence_time),
 .help = "The column of dates or numbers that orders the rows of a sequence."},
{"dataloader.target", QD_TYPE_TEXT, QD_FOR_MASTER, FIELD(dataloader.target),
 .help = "The column that the `utility` score predicts. Training does not depend on it."},
{"dataloader.test_path", QD_TYPE_PATH, QD_FOR_MASTER, FIELD(dataloader.test_path),
 .help = "Held-out data for the scores: a table with the same columns, or pictures in any form "
         "that `path` takes."},
{"dataloader.scaling", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.scaling),
 .fallback = "auto",
 CHOICES({"auto", QD_SCALE_AUTO}, {"one_hot", QD_SCALE_ONE_HOT}, {"quantile", QD_SCALE_QUANTILE},
         {"linear", QD_SCALE_LINEAR}),
 .help = "How columns become the networks' values. `auto` is `one_hot` for your own table, unless "
         "the config names another trainer, or a network other than `table_perceptron`. Otherwise "
         "it is `quantile` for rows of up to 256 columns, and `linear` for wider ones and for "
         "arrays of sequences. The sets `circular` and `grid` are always `linear`."},
{"dataloader.header", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.header), .fallback = "auto",
 CHOICES({"auto", QD_HEADER_AUTO}, {"true", QD_HEADER_PRESENT}, {"false", QD_HEADER_ABSENT},
         {"yes", QD_HEADER_PRESENT}, {"no", QD_HEADER_ABSENT}),
 .help = "Whether a table's first row names its columns."},
{"dataloader.delimiter", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.delimiter),
 .fallback = "auto",
 CHOICES({"auto", 0}, {"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'},
         {"space", ' '}, {",", ','}, {";", ';'}, {"\t", '\t'}, {"|", '|'}, {" ", ' '}),
 .help = "What separates a table's cells."},
{"dataloader.decimal", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.decimal), .fallback = "auto",
 CHOICES({"auto", 0}, {"point", '.'}, {"comma", ','}, {".", '.'}, {",", ','}),
 .help = "A table's decimal mark. The other one may group thousands."},
{"dataloader.dates", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.dates), .fallback = "auto",
 CHOICES({"auto", QD_DAY_ORDER_UNKNOWN}, {"day_first", QD_DAY_FIRST},
         {"month_first", QD_MONTH_FIRST}),
 .help = "How to read a date such as `03/04/2021`, where no cell of the table tells."},
{"dataloader.totals", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.totals), .fallback = "auto",
 CHOICES({"auto", QD_TOTALS_AUTO}, {"drop", QD_TOTALS_DROP}, {"keep", QD_TOTALS_KEEP}),
 .help = "`auto` leaves out a table's footnotes, and a last row whose numbers are the sums. `drop` "
         "leaves out every note and every row that starts with `Total` or `Sum`; `keep`, none, "
         "nor a repeated header or a row of blanks."},
{"dataloader.encoding", QD_TYPE_TEXT, QD_FOR_MASTER, FIELD(dataloader.encoding),
 .fallback = "UTF-8", .help = "A table's encoding, such as `windows-1252` or `UTF-16`."},
{"dataloader.use_batch", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(dataloader.use_batch),
 .fallback = "true", .help = "`false` makes all the data one batch."},
{"dataloader.batch_size", QD_TYPE_INTEGER_OR_AUTO, QD_FOR_CLIENTS, FIELD(dataloader.batch_size),
 .fallback = "100", RANGE(1, MILLION), .help = "Samples in a training step."},
{"dataloader.n_batches", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(dataloader.n_batches),
 .fallback = "0", RANGE(0, 1000 * MILLION), .help = "Batches in an iteration. 0 is all."},
{"dataloader.shuffle", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(dataloader.shuffle),
 .fallback = "true", .help = "Take the samples in a new random order in each iteration."},
{"dataloader.sampling_ratio", QD_TYPE_REAL, QD_FOR_CLIENTS, FIELD(dataloader.sampling_ratio),
 .fallback = "1", RANGE(0.0001, 1),
 .help = "The share of the data that each cell trains on; each draws its own."},
