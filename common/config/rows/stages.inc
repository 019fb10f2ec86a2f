{"stages", QD_TYPE_ANY, QD_UNSUPPORTED, .help = "A run has one set of settings throughout."},
