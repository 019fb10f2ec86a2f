#define NO_LOSSWISE "Nothing is sent to Losswise; the figures are in metrics.csv."

{"general.output_dir", QD_TYPE_PATH, QD_FOR_MASTER, FIELD(general.output_dir),
 .fallback = "./output", .help = "Where run folders are made."},
{"general.seed", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(general.seed),
 .fallback = "1", RANGE(0, INFINITY),
 .help = "The source of all randomness in training."},
{"general.num_workers", QD_TYPE_INTEGER, QD_NO_EFFECT, .fallback = "0", RANGE(0, INFINITY),
 .help = "The data is decoded once, and batches come from memory."},
{"general.checkpoint_period", QD_TYPE_INTEGER, QD_FOR_MASTER, FIELD(general.checkpoint_period),
 .fallback = "0", RANGE(0, 10 * MILLION),
 .help = "Iterations between checkpoints. 0 goes by a timer that costs under 5% of the run's "
         "time."},
{"general.backup_dir", QD_TYPE_PATH, QD_FOR_MASTER, FIELD(general.backup_dir),
 .help = "A second place that gets a copy of the run folder, after each checkpoint and at the "
         "end."},
{"general.start_from", QD_TYPE_PATH, QD_FOR_MASTER, FIELD(general.start_from),
 .help = "A run folder, for its best mixture, or a mixture's folder. The cells start with its "
         "networks, which must have this run's shapes."},

{"general.logging.enabled", QD_TYPE_FLAG, QD_FOR_MASTER, FIELD(general.logging_enabled),
 .fallback = "true", .help = "Write `logs/master.log` in the run folder."},
{"general.logging.log_level", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(general.log_level),
 .fallback = "INFO",
 CHOICES({"DEBUG", QD_LOG_DEBUG}, {"INFO", QD_LOG_INFO}, {"WARNING", QD_LOG_WARNING},
         {"ERROR", QD_LOG_ERROR}, {"NOTSET", QD_LOG_DEBUG}, {"WARN", QD_LOG_WARNING},
         {"CRITICAL", QD_LOG_ERROR}, {"FATAL", QD_LOG_ERROR}),
 .help = "The lowest level that is shown."},
{"general.logging.image_format", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(general.image_format),
 .fallback = "png", .lipizzaner_fallback = "jpg",
 CHOICES({"png", QD_IMAGE_PNG}, {"jpg", QD_IMAGE_JPG}, {"jpeg", QD_IMAGE_JPG}),
 .help = "The format of the sheets of samples."},
{"general.logging.print_discriminator", QD_TYPE_FLAG, QD_FOR_MASTER,
 FIELD(general.print_discriminator), .fallback = "false",
 .help = "Shade the plots of two-column data by the verdict of the discriminators."},
{"general.logging.log_server", QD_TYPE_ANY, QD_NO_EFFECT,
 .help = "Nothing is sent to a database; logs and figures go to the run folder."},

{"general.losswise.enabled", QD_TYPE_FLAG, QD_NO_EFFECT, .fallback = "false",
 .help = NO_LOSSWISE},
{"general.losswise.api_key", QD_TYPE_ANY, QD_NO_EFFECT, .help = NO_LOSSWISE},

{"general.distribution.auto_discover", QD_TYPE_FLAG, QD_FOR_MASTER,
 FIELD(distribution.auto_discover), .fallback = "false",
 .help = "Find the clients by discovery and ignore `client_nodes`. `discovery.name`, "
         "`discovery.subnet` and `DOCKER=True` in the environment also turn this on."},
{"general.distribution.client_nodes", QD_TYPE_OWN, QD_FOR_MASTER, .codec = &qd_nodes_codec,
 .help = "Running clients. `address` is a host name or IPv4 address, 127.0.0.1 if empty; "
         "`port` is a port or a range such as `5000-5003`, 5000 if empty."},

{"general.distribution.master_node.client_timeout_seconds", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
 FIELD(distribution.client_timeout_seconds), .fallback = "30", RANGE(1, SECONDS_A_DAY),
 .help = "The silence after which a client counts as lost. A client outlasts its master by "
         "twice as long."},
{"general.distribution.master_node.exit_clients_on_disconnect", QD_TYPE_FLAG, QD_FOR_MASTER,
 FIELD(general.exit_clients_on_disconnect), .fallback = "false",
 .help = "Stop the run, resumable, when a client is lost. `false` moves its cells to the "
         "others."},
