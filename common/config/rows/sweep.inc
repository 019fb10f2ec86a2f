{"sweep", QD_TYPE_ANY, QD_UNSUPPORTED, .help = "Start a run for each value, with --set."},
