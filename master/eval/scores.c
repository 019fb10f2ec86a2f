#include "master/eval/scores.h"

#include "common/base/json.h"

enum { FID, TVD, INCEPTION_SCORE, FIRST_DETAIL, COLUMN_WIDTH = 13 };

static const struct {
    const char *key, *label, *format;
} figures[FIRST_DETAIL + QD_METRIC_COUNT] = {
    {"fid", "FID"},
    {"tvd", "TVD", "%.3f"},
    {"inception_score", "Inception-style score", "%.2f"},
    {"kid", "KID"},
    {"kid_error", "  its standard error"},
    {"precision", "precision", "%.3f"},
    {"recall", "recall", "%.3f"},
    {"density", "density", "%.3f"},
    {"coverage", "coverage", "%.3f"},
    {"copies", "share of copies", "%.3f"},
    {"correlation_error", "correlation error", "%.3f"},
    {"modes_covered", "modes covered", "%.0f"},
    {"near_mode", "share near a mode", "%.3f"},
    {"shapes", "column shapes", "%.3f"},
    {"pairs", "column pairs", "%.3f"},
    {"detector", "detector's AUC", "%.3f"},
    {"utility", "utility", "%.3f"},
    {"exact_matches", "exact matches", "%.3f"},
    {"closest_row", "distance to closest", "%.3f"},
};

void qd_score_set_release(qd_score_set *rating)
{
    cJSON_Delete(rating->class_frequencies);
    cJSON_Delete(rating->table);
    rating->class_frequencies = rating->table = NULL;
}

static double figure_of(const qd_score_set *rating, int figure)
{
    const double plain[] = {rating->score.fid, rating->score.tvd, rating->score.inception_score};
    return figure < FIRST_DETAIL ? plain[figure]
           : rating->detailed    ? rating->details[figure - FIRST_DETAIL]
                                 : NAN;
}

void qd_score_set_add_to(cJSON *object, const qd_score_set *rating)
{
    for (int figure = 0; figure < FIRST_DETAIL + (rating->detailed ? QD_METRIC_COUNT : 0); figure++)
        qd_json_add_exact(object, figures[figure].key, figure_of(rating, figure));
    if (rating->class_frequencies)
        cJSON_AddItemToObject(object, "class_frequencies",
                              cJSON_Duplicate(rating->class_frequencies, true));
    if (rating->table)
        cJSON_AddItemToObject(object, "table", cJSON_Duplicate(rating->table, true));
}

/* A figure without a format of its own has no usual size. */
static void print_figure(const qd_score_set *rating, int figure, int width, FILE *out)
{
    char text[32] = "-";
    double value = figure_of(rating, figure);
    const char *format = figures[figure].format                  ? figures[figure].format
                         : fabs(value) >= 1 && fabs(value) < 1e6 ? "%.2f"
                                                                 : "%.3g";
    if (!isnan(value))
        snprintf(text, sizeof text, format, value);
    fprintf(out, " %*s", width, text);
}

void qd_score_print_heading(int width, const char *features, FILE *out)
{
    fprintf(out, "%-*s %9s %7s %7s  (features: %s)\n", width, "mixture", "FID", "TVD", "IS",
            features);
}

void qd_score_print(int width, const char *name, qd_score score, const char *note, FILE *out)
{
    fprintf(out, "%-*s", width, name);
    for (int figure = 0; figure < FIRST_DETAIL; figure++)
        print_figure(&(qd_score_set){score}, figure, figure == FID ? 9 : 7, out);
    fprintf(out, "%s%s\n", *note ? "  " : "", note);
}

void qd_score_sets_print(const char *const *names, const qd_score_set *const *ratings, int count,
                         FILE *out)
{
    fprintf(out, "%-21s", "");
    for (int i = 0; i < count; i++)
        fprintf(out, " %*s", COLUMN_WIDTH, names[i]);
    fputc('\n', out);
    for (int figure = 0; figure < (int)QD_COUNT(figures); figure++) {
        bool applies = figure == FID;
        for (int i = 0; i < count; i++)
            applies = applies || !isnan(figure_of(ratings[i], figure));
        if (!applies)
            continue;
        fprintf(out, "%-21s", figures[figure].label);
        for (int i = 0; i < count; i++)
            print_figure(ratings[i], figure, COLUMN_WIDTH, out);
        fputc('\n', out);
    }
}
