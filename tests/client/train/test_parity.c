/* Three training steps against PyTorch's, from tests/reference/parity.py. */
#include "tests/client/train/rig.h"

#include "client/train/gradient_trainer.h"
#include "common/net/sampler.h"
#include "tests/support/programs.h"

enum { CLASSES = 3 };

typedef struct {
    const char *name;
    qd_tensors file;
    rig *rig;
} fixture;

/* The caller frees them. */
static float *values_of(const fixture *f, const char *name, size_t *count)
{
    qd_tensor tensor;
    const void *stored = qd_tensors_find(&f->file, name, &tensor, &err);
    assert_ok(stored);
    *count = qd_tensor_bytes(&tensor) / sizeof(float);
    float *values = calloc(*count, sizeof *values);
    check(values, "out of memory");
    return memcpy(values, stored, *count * sizeof *values);
}

/* Within `relative` of the tensor's largest value. An undetermined one may drift by the steps. */
static void compare(const fixture *f, const char *prefix, const char *name, qd_span got_at,
                    double relative)
{
    char full[160], quoted[160];
    snprintf(full, sizeof full, "%s%s", prefix, name);
    snprintf(quoted, sizeof quoted, "\"%s\"", name);
    size_t count = 0;
    float *want = values_of(f, full, &count), *got = rig_download(f->rig, got_at, count);
    double tolerance = strstr(qd_tensors_text(&f->file, "undetermined"), quoted) ? 0.03 : 1e-8;
    for (size_t i = 0; i < count; i++)
        tolerance = fmax(tolerance, relative * fabsf(want[i]));
    for (size_t i = 0; i < count; i++)
        check(fabsf(got[i] - want[i]) <= tolerance, "%s: %s[%zu] is %.8g, not %.8g", f->name, full,
              i, got[i], want[i]);
    free(want);
    free(got);
}

static void compare_network(const fixture *f, const qd_gradient_trainer *gradient_trainer,
                            qd_role role)
{
    const qd_individual_pool *pool = &f->rig->context.pool[role];
    for (qd_parameter p = {0}; qd_net_next_parameter(pool->net, &p);) {
        char name[128];
        snprintf(name, sizeof name, "%s.%s", qd_role_names[role], p.tensor.name);
        qd_span weights = qd_span_at(gradient_trainer->offspring->states[role], p.at);
        compare(f, "last.", name, weights, 2e-5);
        if (p.slot >= QD_FIRST_BUFFER)
            continue;
        compare(f, "gradient.", name, qd_span_at(gradient_trainer->gradients[role], p.at), 2e-4);
        if (pool->averaged)
            compare(f, "average.", name, qd_span_at(weights, QD_AVERAGE * pool->net->words), 2e-5);
    }
}

static void take_steps(const fixture *f)
{
    qd_context *context = &f->rig->context;
    qd_backend *backend = context->backend;
    qd_arena arena = {.backend = backend};
    qd_offspring children[QD_ROLE_COUNT];
    qd_offspring_group offspring = {.cells = (int[]){0}, .cell_count = 1, .iteration = 1};
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        const qd_individual_pool *pool = &context->pool[role];
        children[role].hyperparameters = qd_hyperparameters_first(context->config, 0, (qd_key){0});
        offspring.children[role] = &children[role];
        offspring.states[role] = qd_arena_take(&arena, 1, pool->state_words);
        for (int section = 0; section <= QD_AVERAGE * pool->averaged; section += QD_AVERAGE)
            assert_ok(qd_parameters_read(
                &f->file, role ? "first.discriminator." : "first.generator.", pool->net, backend,
                qd_span_at(offspring.states[role], section * pool->net->words), &err));
    }
    qd_gradient_trainer gradient_trainer;
    assert_ok(qd_gradient_trainer_init(&gradient_trainer, context, &offspring, 1, &err) &&
              qd_gradient_trainer_train(&gradient_trainer, &err));

    float *losses = values_of(f, "losses", &(size_t){0});
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        compare_network(f, &gradient_trainer, role);
        assert_near(children[role].loss, losses[role], 2e-6);
    }
    qd_sampler sampler;
    qd_sampler_init(&sampler, &arena, &context->nets[QD_GENERATOR], context->workload.rows);
    qd_sampler_draw(&sampler, offspring.states[QD_GENERATOR], (qd_key){7, 8}, sampler.rows);
    compare(f, "", "inference", sampler.samples, 2e-5);
    free(losses);
    qd_gradient_trainer_release(&gradient_trainer);
    qd_arena_release(&arena);
}

static qd_shape shape_of(const fixture *f)
{
    cJSON *json = qd_tensors_json(&f->file, "shape", &err);
    int rank = cJSON_GetArraySize(json), sizes[3] = {1};
    for (int i = 0; i < rank; i++)
        sizes[3 - rank + i] = cJSON_GetArrayItem(json, i)->valueint;
    cJSON_Delete(json);
    return (qd_shape){sizes[0], sizes[1], sizes[2], rank == 2};
}

static void every_case_matches_on(const char *device)
{
    static const char *const names[] = {"perceptron", "circular",  "convolutional", "rnn",
                                        "images",     "sequences", "residual",      "heads"};
    for (size_t i = 0; i < QD_COUNT(names); i++) {
        fixture f = {names[i]};
        qd_path path;
        qd_mapping contents;
        assert_ok(qd_path_format(&path, &err, QD_SOURCE_DIR "/tests/fixtures/parity/%s.safetensors",
                                 f.name) &&
                  qd_file_map(&contents, path.text, &err) &&
                  qd_tensors_parse(&f.file, contents.data, contents.size, &err));
        size_t count = 0;
        float *data = values_of(&f, "data", &count);
        qd_shape shape = shape_of(&f);
        int size = qd_shape_size(shape);
        check(size > 0, "%s has no shape", f.name);
        f.rig = rig_with_classes(device, qd_tensors_text(&f.file, "config"), shape, data,
                                 count / size, CLASSES);
        take_steps(&f);
        rig_free(f.rig);
        free(data);
        qd_tensors_release(&f.file);
        qd_mapping_release(&contents);
    }
}

static void the_cpu_matches_pytorch(void **state)
{
    every_case_matches_on("cpu");
}

static void the_cuda_sources_match_pytorch_on_the_double(void **state)
{
    assert_int_equal(setenv("QUADRILLE_CUDA_PLUGIN", DOUBLE_PLUGIN, 1), 0);
    every_case_matches_on("cuda");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_matches_pytorch),
        cmocka_unit_test(the_cuda_sources_match_pytorch_on_the_double),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
