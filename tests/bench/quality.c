#include "tests/bench/quality.h"

#include "common/base/json.h"
#include "tests/bench/study.h"

#include <math.h>

#define UNDIVIDED "grid.regions: none\n"
#define RATE UNDIVIDED "trainer.params.default_adam_learning_rate: "

enum { QUADRILLE, UNCONNECTED, ONE_GAN, EXTRA_METHOD = 4 };

/* Every method makes 4 * passes passes over the data. */
static qd_study at_equal_compute(const char *name, const char *yaml, int passes)
{
    return (qd_study){name,
                      yaml,
                      {[QUADRILLE] = {"quadrille", 2, passes, ""},
                       [UNCONNECTED] = {"unconnected", 2, passes, "grid.radius: 0"},
                       [ONE_GAN] = {"one_gan", 1, 4 * passes, ""},
                       {"lipizzaner_gan", 2, passes, "trainer.name: lipizzaner_gan"}}};
}

/* Pictures are divided into regions, so the grid is also compared with one that is not. */
static qd_study on_pictures(const char *name, const char *yaml)
{
    qd_study study = at_equal_compute(name, yaml, 20);
    study.methods[EXTRA_METHOD] = (qd_method){"undivided", 2, 20, UNDIVIDED};
    return study;
}

static double score_of(const qd_findings *found, int method, int seed, const char *key)
{
    return qd_json_number(qd_json_item(found->scores[method][seed], "ensemble"), key);
}

static double median_of(const qd_findings *found, int method, const char *key)
{
    double values[QD_MOST_SEEDS];
    for (int seed = 0; seed < found->seeds; seed++)
        values[seed] = score_of(found, method, seed, key);
    return qd_median(values, found->seeds);
}

static bool applies(const qd_study *study, const qd_findings *found, const char *key)
{
    for (int method = 0; study->methods[method].name; method++)
        for (int seed = 0; seed < found->seeds; seed++)
            if (!isnan(score_of(found, method, seed, key)))
                return true;
    return false;
}

static void print_table(const qd_study *study, const qd_findings *found)
{
    static const char *const keys[] = {"fid", "coverage", "tvd", "modes_covered", "near_mode"};
    printf("  %s, scored on %s: medians, then seeds 1 to %d\n", study->name,
           qd_json_text(found->scores[0][0], "features"), found->seeds);
    for (const char *const *key = keys; key < keys + QD_COUNT(keys); key++) {
        if (!applies(study, found, *key))
            continue;
        printf("  %s\n", *key);
        for (int i = 0; study->methods[i].name; i++) {
            printf("    %-16s %9.3g  ", study->methods[i].name, median_of(found, i, *key));
            for (int seed = 0; seed < found->seeds; seed++)
                printf(" %9.3g", score_of(found, i, seed, *key));
            putchar('\n');
        }
    }
}

/* `met` is phrased as acceptance, so that NaN misses. */
static void judge(const char *target, double value, bool met)
{
    printf("  %-58s %9.3g: %s\n", target, value, met ? "met" : "MISSED");
}

static bool investigate(const qd_bench *bench, const qd_study *study, qd_findings *found,
                        qd_error *err)
{
    if (!qd_study_run(bench, study, found, err))
        return false;
    print_table(study, found);
    return true;
}

/* Each unconnected cell is one GAN that has had a quarter of the compute. */
static double median_of_lone_cells(const qd_findings *found)
{
    double values[4 * QD_MOST_SEEDS];
    for (int i = 0; i < 4 * found->seeds; i++)
        values[i] = qd_json_number(
            cJSON_GetArrayItem(qd_json_item(found->scores[UNCONNECTED][i / 4], "cells"), i % 4),
            "fid");
    return qd_median(values, 4 * found->seeds);
}

static bool compare(const qd_bench *bench, qd_study study, qd_findings *found, qd_error *err)
{
    if (!investigate(bench, &study, found, err))
        return false;
    double ratio = median_of(found, QUADRILLE, "fid") / median_of(found, UNCONNECTED, "fid");
    printf("  %-58s %9.3g\n", "FID of one unconnected cell alone", median_of_lone_cells(found));
    if (ratio == 1)
        puts("  quadrille does not select on this data, so its cells are the unconnected ones");
    else
        judge("quadrille's FID over unconnected's, below 1", ratio, ratio < 1);
    ratio = median_of(found, QUADRILLE, "fid") / median_of(found, ONE_GAN, "fid");
    judge("quadrille's FID over one GAN's, below 1", ratio, ratio < 1);
    return true;
}

static bool has_mnist(const qd_bench *bench)
{
    if (!qd_is_file(bench->features.text))
        puts("  SKIPPED: it needs MNIST with mnist_cnn.safetensors beside its folder; see --data");
    return qd_is_file(bench->features.text);
}

bool qd_quality_on_mnist(const qd_bench *bench, qd_error *err)
{
    if (!has_mnist(bench))
        return true;
    qd_findings found;
    bool ok = compare(bench, on_pictures("mnist", NULL), &found, err);
    if (ok) {
        double fid = median_of(&found, QUADRILLE, "fid");
        judge("quadrille's FID, at most 2.5", fid, fid <= 2.5);
    }
    qd_findings_release(&found);
    return ok;
}

bool qd_quality_on_fashion(const qd_bench *bench, qd_error *err)
{
    const char *yaml = "dataloader.dataset_name: fashion_mnist\n"
                       "network: {name: four_layer_perceptron, width: 128}";
    qd_findings found;
    bool ok = compare(bench, on_pictures("fashion", yaml), &found, err);
    qd_findings_release(&found);
    return ok;
}

bool qd_quality_on_points(const qd_bench *bench, qd_error *err)
{
    qd_study study = at_equal_compute("points", "dataloader.dataset_name: grid", 40);
    study.methods[EXTRA_METHOD] =
        (qd_method){"selecting", 2, 40, "trainer.params.selection_period: 1"};
    study.methods[EXTRA_METHOD + 1] =
        (qd_method){"plain_network", 2, 40,
                    "network: {name: four_layer_perceptron, width: 96, latent_size: 8}"};
    qd_findings found;
    bool ok = compare(bench, study, &found, err);
    if (ok) {
        double modes = median_of(&found, QUADRILLE, "modes_covered");
        double near = median_of(&found, QUADRILLE, "near_mode");
        judge("quadrille's modes, all 36", modes, modes >= 36);
        judge("its share of samples near a mode, at least 0.9", near, near >= 0.9);
    }
    qd_findings_release(&found);
    return ok;
}

bool qd_quality_at_wrong_rates(const qd_bench *bench, qd_error *err)
{
    enum { TUNED, LOW, HIGH, ONE_GAN_LOW, ONE_GAN_HIGH };
    static const qd_study study = {"rates",
                                   NULL,
                                   {[TUNED] = {"tuned", 3, 20, UNDIVIDED},
                                    [LOW] = {"low", 3, 20, RATE "0.0001"},
                                    [HIGH] = {"high", 3, 20, RATE "0.005"},
                                    [ONE_GAN_LOW] = {"one_gan_low", 1, 20, RATE "0.0001"},
                                    [ONE_GAN_HIGH] = {"one_gan_high", 1, 20, RATE "0.005"}}};
    if (!has_mnist(bench))
        return true;
    qd_findings found;
    bool ok = investigate(bench, &study, &found, err);
    for (int start = LOW; ok && start <= HIGH; start++) {
        double tuned = median_of(&found, TUNED, "fid");
        double ratio = median_of(&found, start, "fid") / tuned;
        double alone = median_of(&found, start == LOW ? ONE_GAN_LOW : ONE_GAN_HIGH, "fid") / tuned;
        judge(start == LOW ? "FID from a tenth of the rate over the tuned, at most 2"
                           : "FID from five times the rate over the tuned, at most 2",
              ratio, ratio <= 2);
        judge("the same for one GAN, above 2", alone, alone > 2);
    }
    qd_findings_release(&found);
    return ok;
}

bool qd_quality(const qd_bench *bench, qd_error *err)
{
    return qd_quality_on_mnist(bench, err) && qd_quality_on_fashion(bench, err) &&
           qd_quality_on_points(bench, err) && qd_quality_at_wrong_rates(bench, err);
}
