#include "common/config/settings.h"

#include <assert.h>
#include <math.h>

#define FIELD(member) .offset = offsetof(qd_config, member), .size = sizeof((qd_config *)0)->member
#define RANGE(lowest, highest) .min = (lowest), .max = (highest)
#define LACKING QD_UNSUPPORTED_CHOICE

enum { MILLION = 1000000, SECONDS_A_DAY = 86400 };
/* The networks compute in float, where a decay any closer to 1 is mostly rounding error. */
#define MAX_DECAY 0.999999

static_assert(offsetof(qd_config, distribution.discovery.last_port) ==
                  offsetof(qd_config, distribution.discovery.first_port) + sizeof(int),
              "QD_TYPE_PORTS fills two adjacent ints");

/* clang-format off */
static const qd_choice trainers[] = {
    {"quadrille", QD_TRAINER_QUADRILLE}, {"lipizzaner_gan", QD_TRAINER_LIPIZZANER_GAN},
    {"lipizzaner_wgan", LACKING}, {"backprop", LACKING}, {"parallel_ea", LACKING},
    {"alternating_ea", LACKING}, {"parallel_nes", LACKING}, {0}};
static const qd_choice sampling_modes[] = {
    {"exact_proportion", QD_EXACT_PROPORTION},
    {"independent_probability", QD_INDEPENDENT_PROBABILITY}, {0}};
static const qd_choice replacements[] = {
    {"if_better", QD_REPLACE_IF_BETTER}, {"always", QD_REPLACE_ALWAYS}, {0}};
static const qd_choice mixture_optimizers[] = {{"exact", 0}, {"es", LACKING}, {0}};
static const qd_choice fitness_modes[] = {
    {"average", QD_FITNESS_AVERAGE}, {"best", QD_FITNESS_BEST}, {"worst", QD_FITNESS_WORST},
    {"worse", QD_FITNESS_WORST}, {0}};
static const qd_choice score_types[] = {
    {"fid", 0}, {"inception_score", LACKING}, {"constant", LACKING}, {0}};
static const qd_choice datasets[] = {
    {"fashion_mnist", QD_DATASET_FASHION_MNIST}, {"mnist", QD_DATASET_MNIST}, {"cifar", LACKING},
    {"celeba", LACKING}, {"circular", LACKING}, {"grid", LACKING}, {"gaussian", LACKING},
    {"network_traffic", LACKING}, {"mooc", LACKING}, {"mooc_file", LACKING}, {0}};
static const qd_choice networks[] = {
    {"four_layer_perceptron", QD_NETWORK_FOUR_LAYER_PERCEPTRON},
    {"mooc_net", QD_NETWORK_FOUR_LAYER_PERCEPTRON}, {"circular_problem_perceptron", LACKING},
    {"convolutional", LACKING}, {"rnn", LACKING}, {"custom", LACKING}, {0}};
static const qd_choice losses[] = {
    {"bceloss", 0}, {"mseloss", LACKING}, {"heuristicloss", LACKING}, {"mustangs", LACKING}, {0}};
static const qd_choice topologies[] = {{"torus", QD_TORUS}, {"ring", QD_RING}, {0}};
static const qd_choice log_levels[] = {
    {"DEBUG", QD_LOG_DEBUG}, {"INFO", QD_LOG_INFO}, {"WARNING", QD_LOG_WARNING},
    {"ERROR", QD_LOG_ERROR}, {"NOTSET", QD_LOG_DEBUG}, {"WARN", QD_LOG_WARNING},
    {"CRITICAL", QD_LOG_ERROR}, {"FATAL", QD_LOG_ERROR}, {0}};
static const qd_choice image_formats[] = {
    {"png", QD_IMAGE_PNG}, {"jpg", QD_IMAGE_JPG}, {"jpeg", QD_IMAGE_JPG}, {0}};
static const qd_choice launchers[] = {
    {"local", true}, {"ssh", LACKING}, {"tmux", LACKING}, {"slurm", LACKING}, {"condor", LACKING},
    {"swarm", LACKING}, {0}};

/* Keys that share one of these are reported in one line. */
static const char exact_mixtures[] = "Mixture weights are solved for exactly, not evolved.";
static const char device_by_flag[] = "The --device option picks the device.";
static const char no_losswise[] = "Nothing is sent to Losswise; the figures are in metrics.csv.";

static const char no_layer_lists[] = "The only network is four_layer_perceptron.";
static const char no_conversion[] = "Images are used as the data file holds them.";

const qd_setting qd_settings[] = {
    {"format", QD_TYPE_FORMAT, QD_FIXED, .fallback = "1", RANGE(1, QD_CONFIG_FORMAT),
     .help = "The version of this file's format."},

    {"trainer.name", QD_TYPE_CHOICE, QD_FOR_CLIENTS, FIELD(trainer.name),
     .fallback = "quadrille", .choices = trainers,
     .help = "Picks the defaults: `lipizzaner_gan` has the published values, `quadrille` is the "
             "same algorithm with values that train faster."},
    {"trainer.n_iterations", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(trainer.n_iterations),
     .fallback = "20", .lipizzaner_fallback = "200", RANGE(0, 10 * MILLION),
     .help = "Passes over the data. 0 scores the untrained networks."},
    {"trainer.mixture_generator_samples_mode", QD_TYPE_CHOICE, QD_FOR_CLIENTS,
     FIELD(trainer.mixture_generator_samples_mode),
     .fallback = "exact_proportion", .choices = sampling_modes,
     .help = "Whether each generator of a mixture makes its exact share of the samples, or each "
             "sample draws its generator."},
    {"trainer.calculate_net_weights_dist", QD_TYPE_FLAG, QD_NO_EFFECT, .fallback = "false",
     .help = "Distances between networks are not recorded."},

    {"trainer.params.population_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
     FIELD(trainer.population_size), .fallback = "1", RANGE(1, QD_MAX_POPULATION),
     .help = "Generators, and discriminators, that each cell owns."},
    {"trainer.params.tournament_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
     FIELD(trainer.tournament_size), .fallback = "2", RANGE(1, QD_MAX_CELLS),
     .help = "Networks that compete to be a parent; at most the whole neighbourhood does."},
    {"trainer.params.n_replacements", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
     FIELD(trainer.n_replacements), .fallback = "1", RANGE(0, QD_MAX_POPULATION),
     .help = "Offspring that may replace the cell's worst networks in an iteration; at most "
             "`population_size`."},
    {"trainer.params.replacement", QD_TYPE_CHOICE, QD_FOR_CLIENTS, FIELD(trainer.replacement),
     .fallback = "if_better", .choices = replacements,
     .help = "Whether offspring must beat the cell's worst network to replace it."},
    {"trainer.params.enable_selection", QD_TYPE_FLAG, QD_FIXED, .fallback = "true",
     .help = "Parents are selected from the whole neighbourhood."},
    {"trainer.params.default_adam_learning_rate", QD_TYPE_REAL, QD_FOR_CLIENTS,
     FIELD(trainer.default_adam_learning_rate),
     .fallback = "0.001", .lipizzaner_fallback = "0.0002", RANGE(0, INFINITY),
     .help = "The learning rate that every network starts with."},
    {"trainer.params.adam_betas", QD_TYPE_REAL_PAIR, QD_FOR_CLIENTS, FIELD(trainer.adam_betas),
     .fallback = "[0, 0.99]", .lipizzaner_fallback = "[0.5, 0.999]", RANGE(0, MAX_DECAY),
     .help = "Decay rates of Adam's first and second moments."},
    {"trainer.params.ema_decay", QD_TYPE_REAL, QD_FOR_CLIENTS, FIELD(trainer.ema_decay),
     .fallback = "0.998", .lipizzaner_fallback = "0", RANGE(0, MAX_DECAY),
     .help = "Decay of the running average of a generator's weights, which is what is scored and "
             "saved. 0 is off."},
    {"trainer.params.alpha", QD_TYPE_REAL, QD_FOR_CLIENTS, FIELD(trainer.alpha),
     .fallback = "0.0001", RANGE(0, INFINITY),
     .help = "Size of a learning-rate mutation, relative to the starting rate."},
    {"trainer.params.mutation_probability", QD_TYPE_REAL, QD_FOR_CLIENTS,
     FIELD(trainer.mutation_probability), .fallback = "0.5", RANGE(0, 1),
     .help = "The chance that a learning rate mutates before a step."},
    {"trainer.params.discriminator_skip_each_nth_step", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
     FIELD(trainer.discriminator_skip_each_nth_step), .fallback = "1", RANGE(0, MILLION),
     .help = "Batches that discriminators sit out after each of their steps. 0 never skips."},
    {"trainer.params.mixture_optimizer", QD_TYPE_CHOICE, QD_FIXED,
     .fallback = "exact", .choices = mixture_optimizers,
     .help = "How a mixture's weights are found."},
    {"trainer.params.mixture_sigma", QD_TYPE_REAL, QD_NO_EFFECT, RANGE(0, INFINITY),
     .help = exact_mixtures},
    {"trainer.params.sigma", QD_TYPE_REAL, QD_NO_EFFECT, RANGE(0, INFINITY),
     .help = "Networks learn by gradients; their weights are not mutated."},

    {"trainer.params.optimize_mixture.es_generations", QD_TYPE_INTEGER, QD_NO_EFFECT,
     RANGE(0, INFINITY), .help = exact_mixtures},
    {"trainer.params.optimize_mixture.es_score_sample_size", QD_TYPE_INTEGER, QD_NO_EFFECT,
     RANGE(0, INFINITY), .help = exact_mixtures},
    {"trainer.params.optimize_mixture.es_random_init", QD_TYPE_FLAG, QD_NO_EFFECT,
     .fallback = "false", .help = exact_mixtures},
    {"trainer.params.optimize_mixture.mixture_sigma", QD_TYPE_REAL, QD_NO_EFFECT,
     RANGE(0, INFINITY), .help = exact_mixtures},

    {"trainer.params.fitness.fitness_sample_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
     FIELD(trainer.fitness_sample_size), .fallback = "1000", RANGE(1, MILLION),
     .help = "Samples in the batch on which networks are rated against each other."},
    {"trainer.params.fitness.fitness_mode", QD_TYPE_CHOICE, QD_FOR_CLIENTS,
     FIELD(trainer.fitness_mode), .fallback = "average", .choices = fitness_modes,
     .help = "Which of a network's losses against its opponents is its fitness."},

    {"trainer.params.score.enabled", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(score.enabled),
     .fallback = "true", .help = "Score each neighbourhood's mixture during the run."},
    {"trainer.params.score.type", QD_TYPE_CHOICE, QD_FIXED,
     .fallback = "fid", .choices = score_types,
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
     .help = device_by_flag},

    {"dataloader.dataset_name", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(dataloader.dataset_name),
     .fallback = "fashion_mnist", .lipizzaner_fallback = "mnist", .choices = datasets,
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
    {"dataloader.image_size", QD_TYPE_ANY, QD_UNSUPPORTED, .help = no_conversion},
    {"dataloader.channels", QD_TYPE_ANY, QD_UNSUPPORTED, .help = no_conversion},

    {"network.name", QD_TYPE_CHOICE, QD_FOR_CLIENTS, FIELD(network.name),
     .fallback = "four_layer_perceptron", .choices = networks,
     .help = "Generator and discriminator, each with two hidden layers of 256 leaky ReLUs."},
    {"network.loss", QD_TYPE_CHOICE, QD_FIXED, .fallback = "bceloss", .choices = losses,
     .help = "Binary cross-entropy."},
    {"network.latent_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(network.latent_size),
     .fallback = "64", RANGE(1, 4096), .help = "Noise values that a generator takes."},
    {"network.randomized", QD_TYPE_ANY, QD_NO_EFFECT,
     .help = "Every network trains with network.loss."},
    {"network.generator", QD_TYPE_ANY, QD_UNSUPPORTED, .help = no_layer_lists},
    {"network.discriminator", QD_TYPE_ANY, QD_UNSUPPORTED, .help = no_layer_lists},

    {"grid.size", QD_TYPE_INTEGER_OR_AUTO, QD_FOR_CLIENTS, FIELD(grid.size),
     .fallback = "auto", RANGE(1, QD_MAX_CELLS),
     .help = "Cells along a side of the torus, or in the whole ring. `auto` is one cell for each "
             "free client, or four cells if the master starts the clients."},
    {"grid.topology", QD_TYPE_CHOICE, QD_FOR_CLIENTS, FIELD(grid.topology),
     .fallback = "torus", .choices = topologies,
     .help = "A square whose edges wrap round, or a closed line."},
    {"grid.radius", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(grid.radius),
     .fallback = "1", RANGE(0, QD_MAX_RADIUS),
     .help = "How many steps away a neighbour may be. 0 leaves each cell on its own."},
    {"grid.synchronous", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(grid.synchronous), .fallback = "true",
     .help = "Cells wait for their neighbours' previous iteration, so that a run repeats exactly. "
             "`false` takes each neighbour's latest, which suits unequal machines."},

    {"master.calculate_score", QD_TYPE_FLAG, QD_FOR_CLIENTS, FIELD(master.calculate_score),
     .fallback = "true", .help = "Score each cell and the ensemble at the end."},
    {"master.score_sample_size", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(master.score_sample_size),
     .fallback = "10000", .lipizzaner_fallback = "50000", RANGE(2, 10 * MILLION),
     .help = "Samples behind a final score."},
    {"master.cuda", QD_TYPE_FLAG, QD_NO_EFFECT, .fallback = "false", .help = device_by_flag},

    {"general.output_dir", QD_TYPE_PATH, QD_FOR_MASTER, FIELD(general.output_dir),
     .fallback = "./output", .help = "Where run folders are made."},
    {"general.seed", QD_TYPE_INTEGER, QD_FOR_CLIENTS, FIELD(general.seed),
     .fallback = "1", RANGE(0, INFINITY),
     .help = "The source of all randomness in training."},
    {"general.num_workers", QD_TYPE_INTEGER, QD_NO_EFFECT, .fallback = "0", RANGE(0, INFINITY),
     .help = "The data is decoded once, and batches come from memory."},
    {"general.checkpoint_period", QD_TYPE_INTEGER, QD_NO_EFFECT,
     .fallback = "0", RANGE(0, INFINITY),
     .help = "No checkpoints are written; networks are saved when the run ends."},

    {"general.logging.enabled", QD_TYPE_FLAG, QD_FOR_MASTER, FIELD(general.logging_enabled),
     .fallback = "true", .help = "Write `logs/master.log` in the run folder."},
    {"general.logging.log_level", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(general.log_level),
     .fallback = "INFO", .choices = log_levels, .help = "The lowest level that is shown."},
    {"general.logging.image_format", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(general.image_format),
     .fallback = "png", .lipizzaner_fallback = "jpg", .choices = image_formats,
     .help = "The format of the sheets of samples."},
    {"general.logging.print_discriminator", QD_TYPE_FLAG, QD_NO_EFFECT, .fallback = "false",
     .help = "Pictures show samples only."},
    {"general.logging.log_server", QD_TYPE_ANY, QD_NO_EFFECT,
     .help = "Nothing is sent to a database; logs and figures go to the run folder."},

    {"general.losswise.enabled", QD_TYPE_FLAG, QD_NO_EFFECT, .fallback = "false",
     .help = no_losswise},
    {"general.losswise.api_key", QD_TYPE_ANY, QD_NO_EFFECT, .help = no_losswise},

    {"general.distribution.auto_discover", QD_TYPE_FLAG, QD_FOR_MASTER,
     FIELD(distribution.auto_discover), .fallback = "false",
     .help = "Find the clients by discovery and ignore `client_nodes`. `discovery.name`, "
             "`discovery.subnet` and `DOCKER=True` in the environment also turn this on."},
    {"general.distribution.client_nodes", QD_TYPE_NODES, QD_FOR_MASTER,
     .help = "Running clients. `address` is a host name or IPv4 address, 127.0.0.1 if empty; "
             "`port` is a port or a range such as `5000-5003`, 5000 if empty."},

    {"general.distribution.master_node.client_timeout_seconds", QD_TYPE_INTEGER, QD_FOR_CLIENTS,
     FIELD(distribution.client_timeout_seconds), .fallback = "30", RANGE(1, SECONDS_A_DAY),
     .help = "The silence after which a client counts as lost."},
    {"general.distribution.master_node.exit_clients_on_disconnect", QD_TYPE_FLAG, QD_NO_EFFECT,
     .fallback = "true", .help = "A lost client always ends the run."},

    {"general.distribution.discovery.name", QD_TYPE_HOST, QD_FOR_MASTER,
     FIELD(distribution.discovery.name),
     .help = "A DNS name whose addresses are the clients, such as Swarm's `tasks.SERVICE`."},
    {"general.distribution.discovery.subnet", QD_TYPE_SUBNET, QD_FOR_MASTER,
     FIELD(distribution.discovery.subnet),
     .help = "The addresses to probe. With neither this nor `name`, the master's own subnets."},
    {"general.distribution.discovery.port", QD_TYPE_PORTS, QD_FOR_MASTER,
     FIELD(distribution.discovery.first_port), .fallback = "5000",
     .help = "The ports to probe at each address."},
    {"general.distribution.discovery.expected_clients", QD_TYPE_INTEGER_OR_AUTO, QD_FOR_MASTER,
     FIELD(distribution.discovery.expected_clients), .fallback = "auto", RANGE(1, QD_MAX_CELLS),
     .help = "The number of clients to wait for. `auto` takes those that are found."},
    {"general.distribution.discovery.wait_seconds", QD_TYPE_INTEGER, QD_FOR_MASTER,
     FIELD(distribution.discovery.wait_seconds), .fallback = "60", RANGE(0, SECONDS_A_DAY),
     .help = "How long to wait for `expected_clients`."},

    {"launcher.type", QD_TYPE_CHOICE, QD_FOR_MASTER, FIELD(launcher_local), .choices = launchers,
     .help = "Start the clients this way, whatever `client_nodes` and discovery say."},

    {"stages", QD_TYPE_ANY, QD_UNSUPPORTED, .help = "A run has one set of settings throughout."},
    {"sweep", QD_TYPE_ANY, QD_UNSUPPORTED, .help = "Start a run for each value, with --set."},
    {"ensemble_optimization", QD_TYPE_ANY, QD_UNSUPPORTED,
     .help = "Each run solves for the best ensemble of its own generators."},
};
/* clang-format on */

const int qd_setting_count = QD_COUNT(qd_settings);
static_assert(QD_COUNT(qd_settings) <= QD_MAX_SETTINGS, "raise QD_MAX_SETTINGS");

const char *qd_trainer_name_text(qd_trainer_name name)
{
    return qd_choice_name(trainers, name);
}

const char *qd_choice_name(const qd_choice *choices, int64_t value)
{
    while (choices->name && choices->value != value)
        choices++;
    return choices->name;
}
