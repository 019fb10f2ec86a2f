{"ensemble_optimization", QD_TYPE_ANY, QD_UNSUPPORTED,
 .help = "Each run solves for the best ensemble of its own generators."},
