{"trainer.params.mixture_optimizer", QD_TYPE_CHOICE, QD_FOR_CLIENTS,
 FIELD(score.mixture_optimizer), .fallback = "exact", .lipizzaner_fallback = "es",
 CHOICES({"exact", QD_MIXTURE_EXACT}, {"es", QD_MIXTURE_ES}),
 .help = "How a cell's mixture weights are found: `exact` solves for the best ones, and `es` is "
         "Lipizzaner's (1+1) evolution strategy."},
{"trainer.params.mixture_sigma", QD_TYPE_REAL, QD_FOR_CLIENTS, FIELD(score.mixture_sigma),
 .fallback = "0.01", RANGE(0, INFINITY),
 .help = "For `es`: the size of a step, of which it gets one for each iteration."},
{"trainer.params.optimize_mixture.es_generations", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
 FIELD(score.optimize_mixture.es_generations), .fallback = "0", RANGE(0, 100000),
 .help = "For `es`: unless this is 0, the weights stay equal during the run, and get this many "
         "steps at its end."},
{"trainer.params.optimize_mixture.es_score_sample_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
 FIELD(score.optimize_mixture.es_score_sample_size), .fallback = "10000", RANGE(2, 10 * MILLION),
 .help = "Samples of each generator behind those steps."},
{"trainer.params.optimize_mixture.es_random_init", QD_TYPE_FLAG, QD_FOR_CLIENTS,
 FIELD(score.optimize_mixture.es_random_init), .fallback = "false",
 .help = "Start those steps from random weights, and not from equal ones."},
{"trainer.params.optimize_mixture.mixture_sigma", QD_TYPE_REAL, QD_FOR_CLIENTS,
 FIELD(score.optimize_mixture.mixture_sigma), .fallback = "0.01", RANGE(0, INFINITY),
 .help = "The size of those steps."},

{"trainer.params.score.enabled", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(score.enabled),
 .fallback = "true",
 .help = "Fit and score each neighbourhood's mixture during the run. Otherwise its weights stay "
         "equal."},
{"trainer.params.score.type", QD_TYPE_CHOICE, QD_FOR_CLIENTS, FIELD(score.type),
 .fallback = "fid",
 CHOICES({"fid", QD_BY_FID}, {"inception_score", QD_BY_INCEPTION_SCORE},
         {"constant", QD_BY_NOTHING}),
 .help = "What a cell's weights are fitted to, and cells are ranked by. `inception_score` needs "
         "features with classes. `constant` keeps the weights equal, and ranks by FID."},
{"trainer.params.score.score_sample_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
 FIELD(score.score_sample_size), .fallback = "1000", RANGE(2, 10 * MILLION),
 .help = "Samples of each generator behind a score during the run."},
{"trainer.params.score.period", QD_TYPE_INTEGER_OR_AUTO, QD_FOR_CLIENTS, FIELD(score.period),
 .fallback = "auto", RANGE(1, 10 * MILLION),
 .help = "Iterations between scores during the run. `auto` keeps scoring under 5% of the "
         "work."},
{"trainer.params.score.features", QD_TYPE_FEATURES, QD_FOR_MASTER, FIELD(score.features),
 .fallback = "auto",
 .help = "What [scores](scores.md#features) are computed on. `auto` is `resnet18` for your own "
         "pictures, `raw` for rows and sequences, else `classifier` if the data has labels, else "
         "`random`. `resnet18` and an ONNX file give the final scores, while one of the others "
         "guides the run. Scores from different features cannot be compared."},
{"trainer.params.score.sha256", QD_TYPE_DIGEST, QD_FOR_MASTER, FIELD(score.sha256),
 .help = "The feature extractor's hash, as a run's `config.yml` records it. A difference "
         "gives a warning."},
{"trainer.params.score.cuda", QD_TYPE_FLAG, QD_NO_EFFECT, .fallback = "false",
 .help = DEVICE_BY_FLAG},
