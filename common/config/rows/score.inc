#define EXACT_MIXTURES "Mixture weights are solved for exactly, not evolved."

{"trainer.params.mixture_optimizer", QD_TYPE_CHOICE, QD_FIXED,
 .fallback = "exact",
 CHOICES({"exact", 0}, {"es", LACKING}),
 .help = "How a mixture's weights are found."},
{"trainer.params.mixture_sigma", QD_TYPE_REAL, QD_NO_EFFECT, RANGE(0, INFINITY),
 .help = EXACT_MIXTURES},
{"trainer.params.optimize_mixture.es_generations", QD_TYPE_INTEGER, QD_NO_EFFECT,
 RANGE(0, INFINITY), .help = EXACT_MIXTURES},
{"trainer.params.optimize_mixture.es_score_sample_size", QD_TYPE_INTEGER, QD_NO_EFFECT,
 RANGE(0, INFINITY), .help = EXACT_MIXTURES},
{"trainer.params.optimize_mixture.es_random_init", QD_TYPE_FLAG, QD_NO_EFFECT,
 .fallback = "false", .help = EXACT_MIXTURES},
{"trainer.params.optimize_mixture.mixture_sigma", QD_TYPE_REAL, QD_NO_EFFECT,
 RANGE(0, INFINITY), .help = EXACT_MIXTURES},

{"trainer.params.score.enabled", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(score.enabled),
 .fallback = "true", .help = "Score each neighbourhood's mixture during the run."},
{"trainer.params.score.type", QD_TYPE_CHOICE, QD_FIXED,
 .fallback = "fid",
 CHOICES({"fid", 0}, {"inception_score", LACKING}, {"constant", LACKING}),
 .help = "The Fréchet distance between the features of real and generated samples."},
{"trainer.params.score.score_sample_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
 FIELD(score.score_sample_size), .fallback = "1000", RANGE(2, 10 * MILLION),
 .help = "Samples behind a score during the run."},
{"trainer.params.score.period", QD_TYPE_INTEGER_OR_AUTO, QD_FOR_CLIENTS, FIELD(score.period),
 .fallback = "auto", RANGE(1, 10 * MILLION),
 .help = "Iterations between scores during the run. `auto` keeps scoring under 5% of the "
         "work."},
{"trainer.params.score.features", QD_TYPE_FEATURES, QD_FOR_MASTER, FIELD(score.features),
 .fallback = "auto",
 .help = "What scores are computed on. `classifier`: a small CNN, trained once from the "
         "labels and cached. `random`: seeded random convolutions. `raw`: the standardised "
         "values. `auto`: `classifier` if the data has labels, else `random`. Scores from "
         "different features cannot be compared."},
{"trainer.params.score.sha256", QD_TYPE_DIGEST, QD_FOR_MASTER, FIELD(score.sha256),
 .help = "The feature extractor's hash, as a run's `config.yml` records it. A difference "
         "gives a warning."},
{"trainer.params.score.cuda", QD_TYPE_FLAG, QD_NO_EFFECT, .fallback = "false",
 .help = DEVICE_BY_FLAG},
