#include "master/data/image/survey.h"

#include <float.h>
#include <stdlib.h>

/* Lossy compression tints grey a little, and leaves alpha a little short of opaque. */
enum { LOSSY_TINT = 3, FEW_PLACES = 2, RARE_ONE_IN = 20 };
static const double NEARLY_OPAQUE = 0.98;

static bool is_tinted(const qd_raster *raster, double tolerance)
{
    for (int y = 0; y < raster->height; y++)
        for (int x = 0; x < raster->width; x++) {
            double green = qd_raster_value(raster, x, y, 1);
            if (fabs(qd_raster_value(raster, x, y, 0) - green) > tolerance ||
                fabs(qd_raster_value(raster, x, y, 2) - green) > tolerance)
                return true;
        }
    return false;
}

static bool is_transparent(const qd_raster *raster)
{
    double least = NEARLY_OPAQUE * qd_opaque_value(raster->type);
    for (int y = 0; y < raster->height; y++)
        for (int x = 0; x < raster->width; x++)
            if (qd_raster_value(raster, x, y, raster->channels - 1) < least)
                return true;
    return false;
}

static void survey_bytes(const qd_raster *raster, int channel, qd_extreme ends[2])
{
    double peak = 0;
    for (int y = 0; y < raster->height && peak <= QD_NEARLY_BLACK; y++)
        for (int x = 0; x < raster->width; x++)
            peak = QD_MAX(peak, qd_raster_value(raster, x, y, channel));
    ends[QD_LOW_END] = (qd_extreme){0};
    ends[QD_HIGH_END] = (qd_extreme){peak, peak};
}

static inline void reach(qd_extreme *end, double value, double left, double above, int at)
{
    if (value > end->peak)
        *end = (qd_extreme){value, end->paired, at};
    end->paired = QD_MAX(end->paired, QD_MIN(value, QD_MAX(left, above)));
}

/* `row` has room for one. */
static bool survey_values(const qd_raster *raster, int channel, double *row, qd_extreme ends[2],
                          qd_error *err)
{
    const double none = -INFINITY;
    ends[QD_LOW_END] = ends[QD_HIGH_END] = (qd_extreme){none, none};
    for (int y = 0, at = 0; y < raster->height; y++)
        for (int x = 0; x < raster->width; x++, at++) {
            double value = qd_raster_value(raster, x, y, channel);
            if (!(fabs(value) <= FLT_MAX))
                return qd_reject(err, "it holds a NaN or an infinity");
            reach(&ends[QD_HIGH_END], value, x ? row[x - 1] : none, y ? row[x] : none, at);
            reach(&ends[QD_LOW_END], -value, x ? -row[x - 1] : none, y ? -row[x] : none, at);
            row[x] = value;
        }
    return true;
}

bool qd_survey_image(qd_survey *survey, const qd_image *image, qd_error *err)
{
    const qd_raster *raster = &image->raster;
    int colours = raster->channels - raster->alpha;
    bool bytes = qd_number_is_byte(raster->type);
    free(survey->ends);
    *survey = (qd_survey){.type = raster->type,
                          .colours = colours,
                          .alpha = raster->alpha,
                          .transparent = raster->alpha && is_transparent(raster),
                          .tinted = image->traits.colour && colours >= 3 &&
                                    is_tinted(raster, image->traits.lossy ? LOSSY_TINT : 0)};
    survey->ends = qd_alloc(raster->channels, sizeof *survey->ends, err);
    double *row = bytes ? NULL : qd_alloc(raster->width, sizeof *row, err);
    bool ok = survey->ends && (bytes || row);
    for (int channel = 0; ok && channel < raster->channels; channel++)
        if (bytes)
            survey_bytes(raster, channel, survey->ends[channel]);
        else
            ok = survey_values(raster, channel, row, survey->ends[channel], err);
    free(row);
    if (ok)
        survey->traits = image->traits;
    return ok;
}

static qd_extreme end_of(const qd_survey *survey, int channel, int end)
{
    return survey->ends[QD_MIN(channel, survey->colours - 1)][end];
}

qd_value_range qd_survey_range(const qd_survey *const *surveys, int count, int channel)
{
    double paired[2] = {-INFINITY, -INFINITY}, ends[2];
    for (int end = 0; end < 2; end++)
        for (int i = 0; i < count; i++)
            paired[end] = fmax(paired[end], end_of(surveys[i], channel, end).paired);
    double span = paired[QD_LOW_END] + paired[QD_HIGH_END];
    bool clips = false;
    for (int end = 0; end < 2; end++) {
        double peak = -INFINITY, near = paired[end];
        int places = 0, last_place = -1;
        for (int i = 0; i < count; i++) {
            qd_extreme own = end_of(surveys[i], channel, end);
            peak = fmax(peak, own.peak);
            if (own.peak <= paired[end] + span) {
                near = fmax(near, own.peak);
            } else {
                places += own.at != last_place;
                last_place = own.at;
            }
        }
        ends[end] = span > 0 && places <= QD_MAX(FEW_PLACES, count / RARE_ONE_IN) ? near : peak;
        clips |= ends[end] < peak;
    }
    return (qd_value_range){0 - ends[QD_LOW_END], ends[QD_HIGH_END], clips};
}
