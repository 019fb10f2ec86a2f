#include "client/train/step_rules.h"

#include "common/base/rng_keys.h"

static bool is_wgan(const qd_config *config)
{
    return config->trainer.name == QD_TRAINER_LIPIZZANER_WGAN;
}

static qd_loss_name loss_of(const qd_config *config)
{
    return is_wgan(config) ? QD_LOSS_WASSERSTEIN : config->network.loss;
}

static qd_loss_choice choice_for(qd_loss_name loss, qd_role role)
{
    static const qd_loss_choice choices[][QD_ROLE_COUNT] = {
        [QD_LOSS_BCE] = {{QD_CROSS_ENTROPY, 1}, {QD_CROSS_ENTROPY, 1}},
        [QD_LOSS_MSE] = {{QD_SQUARED_ERROR, 1}, {QD_SQUARED_ERROR, 1}},
        [QD_LOSS_HEURISTIC] = {{QD_CROSS_ENTROPY, 0.5F}, {QD_CROSS_ENTROPY, 1}},
        /* For ranking: values of different losses cannot be compared. */
        [QD_LOSS_MUSTANGS] = {{QD_CROSS_ENTROPY, 1}, {QD_CROSS_ENTROPY, 1}},
        [QD_LOSS_HINGE] = {{QD_LINEAR_LOSS, 1}, {QD_HINGE, 1}},
        [QD_LOSS_WASSERSTEIN] = {{QD_LINEAR_LOSS, 1}, {QD_LINEAR_LOSS, 1}},
        [QD_LOSS_RELATIVISTIC] = {{QD_CROSS_ENTROPY, 1}, {QD_CROSS_ENTROPY, 1}},
    };
    return choices[loss][role];
}

qd_loss_choice qd_training_loss(const qd_config *config, qd_role role,
                                const qd_hyperparameters *hyperparameters, qd_key key)
{
    if (loss_of(config) != QD_LOSS_MUSTANGS)
        return choice_for(loss_of(config), role);
    bool redraws = role == QD_GENERATOR && config->network.randomized == QD_DRAW_ALWAYS;
    return choice_for(
        redraws ? qd_draw_below(key, 0, QD_MUSTANG_COUNT) : hyperparameters->loss_draw, role);
}

bool qd_loss_is_relativistic(const qd_config *config)
{
    return loss_of(config) == QD_LOSS_RELATIVISTIC;
}

/* A relativistic discriminator's logits have no fixed zero, which a linear loss does not need. */
qd_loss_choice qd_ranking_loss(const qd_config *config, qd_role role)
{
    return choice_for(qd_loss_is_relativistic(config) ? QD_LOSS_WASSERSTEIN : loss_of(config),
                      role);
}

/* RMSprop is Adam without momentum and without the correction of its bias. */
qd_adam qd_optimizer_rule(const qd_config *config, qd_role role)
{
    const qd_trainer_settings *trainer = &config->trainer;
    /* The betas are still `auto` in an order that no master has fitted to the data. */
    qd_adam rule = is_wgan(config) || trainer->adam_betas[0] == QD_AUTO_COUNT
                       ? qd_adam_rule(0, 0.99)
                       : qd_adam_rule(trainer->adam_betas[0], trainer->adam_betas[1]);
    rule.max_norm = (float)trainer->max_gradient_norm;
    rule.max_weight = role == QD_DISCRIMINATOR ? (float)trainer->weight_clip : 0;
    return rule;
}

qd_adam_step qd_optimizer_step(const qd_config *config, const qd_hyperparameters *hyperparameters,
                               double factor)
{
    double rate = hyperparameters->learning_rate * factor;
    qd_adam_step step = qd_adam_step_at(qd_optimizer_rule(config, QD_GENERATOR), rate,
                                        hyperparameters->steps, config->trainer.ema_decay);
    step.shrink = (float)(rate * config->trainer.weight_decay);
    if (is_wgan(config))
        step.root_scale = 1;
    return step;
}

/* One GAN and the regions after it get half of the schedule each, so that regions start at a rate
 * at which they can still change. */
static double schedule_progress(const qd_config *config, double done)
{
    double all = config->trainer.n_iterations, shared = config->grid.shared_iterations;
    if (!qd_starts_as_one_gan(config) || shared == 0 || shared >= all)
        return done / all;
    return (fmin(done / shared, 1) + fmax(done - shared, 0) / (all - shared)) / 2;
}

double qd_schedule_factor(const qd_config *config, double done, double step)
{
    const qd_trainer_settings *trainer = &config->trainer;
    double last = trainer->final_lr_factor, progress = schedule_progress(config, done);
    double warmth = fmin(1, (done + step) / fmax(trainer->warmup_iterations, step));
    switch (trainer->lr_schedule) {
    case QD_LINEAR_DECAY:
        return warmth * (1 + (last - 1) * progress);
    case QD_COSINE_DECAY:
        return warmth * (last + (1 - last) * (1 + cos(M_PI * progress)) / 2);
    case QD_EXPONENTIAL_DECAY:
        return warmth * pow(last, progress);
    default:
        return warmth;
    }
}

qd_batch_pick qd_training_batch(const qd_context *context, int cell, int iteration, int step)
{
    const qd_config *config = context->config;
    const uint32_t *starts = context->list.starts;
    bool own_region = qd_trains_on_region(config, iteration);
    int part = own_region ? 1 + cell : 0, rows = context->workload.rows;
    uint32_t count = context->samples.count,
             length = starts ? starts[part + 1] - starts[part] : count;
    uint32_t share = (uint32_t)QD_MAX((uint64_t)context->workload.share * length / count, 1);
    /* An iteration has as many steps on a region as on all the data, and so more passes. */
    int steps_in_pass =
        own_region ? (int)((share + rows - 1) / rows) : context->workload.steps_in_pass;
    qd_key key = qd_key_for(config->general.seed, cell, iteration, QD_FOR_BATCHES);
    int pass = step / steps_in_pass;
    return (qd_batch_pick){
        .key = pass ? qd_key_derive(key, pass, 0, 0) : key,
        .first = (uint32_t)(step % steps_in_pass) * rows,
        .shuffle = config->dataloader.shuffle,
        .mirror = config->dataloader.flip,
        .share = share < length ? share : 0,
        .share_key = qd_key_for(config->general.seed, cell, 0, QD_FOR_BATCHES),
        .start = starts ? starts[part] : 0,
        .length = length,
    };
}

void qd_update_schedule_start(qd_update_schedule *update_schedule, const qd_context *context,
                              int iteration)
{
    if (!is_wgan(context->config))
        *update_schedule = (qd_update_schedule){.iteration = iteration};
    else if (!update_schedule->iteration || update_schedule->iteration > iteration ||
             update_schedule->step)
        *update_schedule = (qd_update_schedule){.iteration = 1};
    while (update_schedule->iteration < iteration)
        qd_update_schedule_next(update_schedule, context);
}

/* The end of a pass cuts the critic's run short, so that generators step on small data too. */
static bool critic_is_ready(qd_update_schedule *update_schedule, bool pass_ends)
{
    enum { USUAL = 5, THOROUGH = 100, FIRST_STEPS = 25, PERIOD = 500 };
    bool thorough = update_schedule->generator_steps < FIRST_STEPS ||
                    update_schedule->generator_steps % PERIOD == 0;
    if (++update_schedule->critic_batches < (thorough ? THOROUGH : USUAL) && !pass_ends)
        return false;
    update_schedule->critic_batches = 0;
    update_schedule->generator_steps++;
    return true;
}

unsigned qd_update_schedule_next(qd_update_schedule *update_schedule, const qd_context *context)
{
    bool pass_ends = update_schedule->step + 1 == context->workload.steps,
         wgan = is_wgan(context->config);
    unsigned generators = !wgan || critic_is_ready(update_schedule, pass_ends);
    unsigned discriminators =
        wgan || update_schedule->step % context->workload.discriminator_every == 0;
    update_schedule->step = pass_ends ? 0 : update_schedule->step + 1;
    update_schedule->iteration += pass_ends;
    return generators << QD_GENERATOR | discriminators << QD_DISCRIMINATOR;
}
