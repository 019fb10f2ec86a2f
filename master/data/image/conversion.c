#include "master/data/image/conversion.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "master/data/image/auto_size.h"
#include "master/data/image/decoders.h"

#include <stdlib.h>
#include <string.h>

/* Red, green and blue share a range, which keeps their balance, unless one would get less of it. */
static const double LEAST_SHARE_OF_RANGE = 0.125;

typedef struct {
    const qd_survey **all;
    int count;
} survey_list;

static bool is_grey_or_rgb(int colours)
{
    return colours == 1 || colours == 3;
}

bool qd_conversion_takes(const qd_conversion *conversion, const qd_survey *survey)
{
    if (conversion->required == QD_ANY_CHANNELS)
        return true;
    return conversion->required == QD_GREY_OR_RGB
               ? is_grey_or_rgb(survey->colours)
               : survey->colours + survey->alpha == conversion->required;
}

/* That of most pictures. */
static int usual_channels(survey_list list)
{
    int counts[QD_MAX_IMAGE_CHANNELS + 1] = {0}, usual = QD_GREY_OR_RGB;
    for (int i = 0; i < list.count; i++)
        counts[is_grey_or_rgb(list.all[i]->colours) ? QD_GREY_OR_RGB : list.all[i]->colours]++;
    for (int channels = 0; channels <= QD_MAX_IMAGE_CHANNELS; channels++)
        usual = counts[channels] > counts[usual] ? channels : usual;
    return usual;
}

static bool is_taken(const qd_conversion *c, const qd_survey *survey)
{
    return qd_conversion_takes(c, survey);
}

static bool is_deep(const qd_conversion *c, const qd_survey *survey)
{
    (void)c;
    return !qd_number_is_byte(survey->type);
}

/* Moves those that pass the test to the front, in their order, and returns them. */
static survey_list select_surveys(survey_list list, const qd_conversion *c,
                                  bool (*test)(const qd_conversion *, const qd_survey *))
{
    int count = 0;
    for (int i = 0; i < list.count; i++)
        if (test(c, list.all[i])) {
            const qd_survey *passed = list.all[i];
            list.all[i] = list.all[count];
            list.all[count++] = passed;
        }
    return (survey_list){list.all, count};
}

/* Returns whether the last is alpha. */
static bool choose_channels(qd_conversion *c, const qd_dataloader_settings *settings,
                            survey_list list)
{
    bool colour = false, transparent = false;
    for (int i = 0; i < list.count; i++) {
        const qd_survey *survey = list.all[i];
        colour |= settings->channels == QD_CHANNELS_STORED ? survey->traits.colour : survey->tinted;
        transparent |= survey->transparent;
    }
    if (c->required > QD_GREY_OR_RGB) {
        c->shape.channels = c->required;
        return false;
    }
    bool given = settings->channels > 0;
    bool alpha = settings->alpha == QD_ALPHA_KEEP ||
                 (settings->alpha == QD_ALPHA_AUTO && transparent && !given);
    c->shape.channels = (given ? settings->channels : (colour || alpha ? 3 : 1)) + alpha;
    return alpha;
}

/* Over all channels, hot pixels too. */
static qd_value_range whole_range(survey_list list)
{
    qd_value_range range = {INFINITY, -INFINITY};
    for (int i = 0; i < list.count; i++)
        for (int channel = 0; channel < list.all[i]->colours + list.all[i]->alpha; channel++) {
            range.low = fmin(range.low, 0 - list.all[i]->ends[channel][QD_LOW_END].peak);
            range.high = fmax(range.high, list.all[i]->ends[channel][QD_HIGH_END].peak);
        }
    return range;
}

/* The first of the usual ranges that holds every value, and otherwise the values' own. */
static qd_value_range usual_range(qd_value_range own)
{
    static const qd_value_range usual[] = {{0, 1}, {-1, 1}, {0, UINT8_MAX}, {0, UINT16_MAX}};
    for (size_t i = 0; i < QD_COUNT(usual); i++) {
        /* A range that the values hardly use, as 12 bits do of 16, would make the images dark. */
        double slack = (usual[i].high - usual[i].low) / 1000;
        if (own.low >= usual[i].low - slack && own.high <= usual[i].high + slack &&
            (i == 0 || own.high - own.low > 300 * slack))
            return usual[i];
    }
    return own;
}

static bool fits(qd_value_range range, qd_pixel_type type)
{
    return range.low >= qd_pixel_types[type].min && range.high <= qd_pixel_types[type].max;
}

/* NumPy makes integers 64 bits wide, even those that stand for bytes. */
static bool are_widened_bytes(survey_list deep)
{
    for (int i = 0; i < deep.count; i++)
        if (deep.all[i]->type.kind == 'f' || deep.all[i]->type.size < 4)
            return false;
    return fits(whole_range(deep), QD_PIXEL_UINT8);
}

static qd_pixel_type type_of(survey_list deep)
{
    qd_number_type first = deep.all[0]->type;
    bool alike = true, floats = false;
    for (int i = 0; i < deep.count; i++) {
        alike &= deep.all[i]->type.kind == first.kind && deep.all[i]->type.size == first.size;
        floats |= deep.all[i]->type.kind == 'f';
    }
    for (qd_pixel_type type = QD_PIXEL_INT8; alike && !floats && type <= QD_PIXEL_INT32; type++)
        if (qd_pixel_types[type].size == first.size &&
            (qd_pixel_types[type].min < 0) == (first.kind == 'i'))
            return type;
    return !floats && fits(whole_range(deep), QD_PIXEL_INT32) ? QD_PIXEL_INT32 : QD_PIXEL_FLOAT32;
}

static bool has_range(const qd_dataloader_settings *settings)
{
    return settings->range[0] != QD_RANGE_AUTO;
}

static void choose_byte_range(qd_conversion *c, const qd_dataloader_settings *settings,
                              survey_list list, survey_list deep)
{
    bool bytes = settings->precision == QD_PRECISION_BYTES;
    qd_value_range range = {0, UINT8_MAX};
    if (bytes && has_range(settings))
        range = (qd_value_range){settings->range[0], settings->range[1]};
    else if (deep.count && (bytes || !are_widened_bytes(deep)))
        range = usual_range(whole_range(deep));
    else if (bytes && list.all[0]->traits.array && whole_range(list).high <= 1)
        range.high = 1;
    c->black = range.low;
    c->white = range.high;
    c->narrows_bytes = bytes && (has_range(settings) || (!deep.count && range.high == 1));
}

static qd_value_range join(qd_value_range a, qd_value_range b)
{
    return (qd_value_range){fmin(a.low, b.low), fmax(a.high, b.high), a.clips || b.clips};
}

/* Of one of the `colours` channels of the samples. */
static qd_value_range used_range(survey_list list, int colours, int channel, qd_pixel_type type)
{
    qd_value_range own = qd_survey_range(list.all, list.count, channel), joint = own;
    bool shared =
        colours == 1 || (channel < 3 && (colours == 3 || (colours > 3 && type == QD_PIXEL_UINT8)));
    double least = INFINITY;
    for (int i = 0; shared && i < 3; i++) {
        qd_value_range part = qd_survey_range(list.all, list.count, i);
        joint = join(joint, part);
        least = fmin(least, part.high - part.low);
    }
    if (type == QD_PIXEL_UINT8)
        return (qd_value_range){0, joint.high > 0 && joint.high <= QD_NEARLY_BLACK ? joint.high
                                                                                   : UINT8_MAX};
    return colours == 1 || least >= LEAST_SHARE_OF_RANGE * (joint.high - joint.low) ? joint : own;
}

static double opaque_value(qd_pixel_type type)
{
    return fmin(qd_pixel_types[type].max,
                qd_opaque_value((qd_number_type){
                    type == QD_PIXEL_FLOAT32 ? 'f' : (qd_pixel_types[type].min < 0 ? 'i' : 'u'),
                    qd_pixel_types[type].size}));
}

static void write_ends(qd_bytes *text, const char *key, const qd_value_range *ranges, int count,
                       int end)
{
    qd_bytes_printf(text, ",\"%s\":[", key);
    for (int i = 0; i < count; i++)
        qd_bytes_printf(text, "%s%s", i ? "," : "",
                        qd_decimal_of(end == QD_LOW_END ? ranges[i].low : ranges[i].high).text);
    qd_bytes_printf(text, "]");
}

/* `measured` are the pictures whose values are in the type's units; without any, bytes fill theirs.
 */
static bool write_scaling(qd_conversion *c, const qd_dataloader_settings *settings,
                          survey_list measured, qd_pixel_type type, bool alpha, qd_error *err)
{
    qd_value_range ranges[QD_MAX_IMAGE_CHANNELS] = {0};
    int channels = c->shape.channels, colours = channels - alpha;
    bool plain = type == QD_PIXEL_UINT8 && !alpha && is_grey_or_rgb(channels);
    for (int i = 0; i < channels; i++) {
        if (i == colours || !measured.count)
            ranges[i] = (qd_value_range){0, opaque_value(type)};
        else if (has_range(settings))
            ranges[i] = (qd_value_range){settings->range[0], settings->range[1]};
        else
            ranges[i] = used_range(measured, colours, i, type);
        if (!fits(ranges[i], type))
            return qd_reject(err, "dataloader.range lies outside what the pictures' %s can hold",
                             qd_pixel_type_names[type]);
        if (type != QD_PIXEL_FLOAT32)
            ranges[i] =
                (qd_value_range){ceil(ranges[i].low), floor(ranges[i].high), ranges[i].clips};
        plain &= ranges[i].low == 0 && ranges[i].high == UINT8_MAX;
        c->clips |= ranges[i].clips;
    }
    if (plain) {
        qd_bytes_printf(&c->text, QD_SCALING_OF_BYTES);
        return true;
    }
    qd_bytes_printf(&c->text, "{\"kind\":\"pictures\",\"dtype\":\"%s\"", qd_pixel_type_names[type]);
    write_ends(&c->text, "low", ranges, channels, QD_LOW_END);
    write_ends(&c->text, "high", ranges, channels, QD_HIGH_END);
    qd_bytes_printf(&c->text, ",\"alpha\":%s}", alpha ? "true" : "false");
    return true;
}

static bool choose_size(qd_conversion *c, const qd_reader *reader, survey_list list,
                        bool keeps_size, qd_error *err)
{
    qd_image_size size = reader->settings.image_size;
    c->shape.width = size.width ? size.width : list.all[0]->traits.width;
    c->shape.height = size.width ? size.height : list.all[0]->traits.height;
    if (!size.width && !keeps_size &&
        !qd_auto_size(&c->shape, list.all, list.count, size.square, err))
        return false;
    return qd_shape_valid(c->shape) ||
           qd_reject(err,
                     "%d channels of %dx%d are over the limit of %d values for a sample; set a "
                     "smaller dataloader.image_size",
                     c->shape.channels, c->shape.width, c->shape.height, QD_MAX_SAMPLE_SIZE);
}

/* Most pictures decide whether the samples are bytes. */
static bool choose_freely(qd_conversion *c, const qd_reader *reader, survey_list list,
                          bool keeps_size, qd_error *err)
{
    const qd_dataloader_settings *settings = &reader->settings;
    c->required = settings->channels > 0 ? QD_ANY_CHANNELS : usual_channels(list);
    list = select_surveys(list, c, is_taken);
    bool alpha = choose_channels(c, settings, list);
    if (!choose_size(c, reader, list, keeps_size, err))
        return false;
    survey_list deep = select_surveys(list, c, is_deep);
    bool bytes = settings->precision == QD_PRECISION_BYTES, widened = are_widened_bytes(deep);
    if (!bytes && !widened && 2 * (int64_t)deep.count > list.count)
        return write_scaling(c, settings, deep, type_of(deep), alpha, err);
    choose_byte_range(c, settings, list, deep);
    return write_scaling(c, settings, bytes || !widened ? (survey_list){0} : list, QD_PIXEL_UINT8,
                         alpha, err);
}

static void follow_training(qd_conversion *c, const qd_reader *reader, survey_list list)
{
    c->shape = reader->shape;
    qd_bytes_printf(&c->text, "%s", qd_bytes_text(&reader->trained_text));
    int colours = c->shape.channels - qd_json_flag(reader->trained, "alpha");
    c->required = is_grey_or_rgb(colours) ? QD_ANY_CHANNELS : colours;
    choose_byte_range(c, &reader->settings, list, select_surveys(list, c, is_deep));
}

bool qd_conversion_choose(qd_conversion *conversion, const qd_reader *reader,
                          const qd_survey **surveys, int count, bool keeps_size, qd_error *err)
{
    *conversion = (qd_conversion){0};
    const qd_scaling *scaling = &conversion->scaling;
    const double *range = reader->settings.range;
    survey_list list = {surveys, count};
    if (has_range(&reader->settings) && range[0] >= range[1])
        return qd_reject(err, "dataloader.range must rise, as in [0, 4095]");
    if (reader->shape.channels)
        follow_training(conversion, reader, list);
    else if (!choose_freely(conversion, reader, list, keeps_size, err))
        return false;
    if (!qd_bytes_check(&conversion->text, err) ||
        !qd_scaling_parse(&conversion->scaling, conversion->text.data, conversion->shape, err))
        return false;
    bool bytes = scaling->dtype == QD_PIXEL_UINT8;
    for (int i = 0; scaling->low && i < conversion->shape.channels; i++)
        bytes &= scaling->low[i] == 0 && scaling->high[i] == UINT8_MAX;
    conversion->stored = bytes ? QD_SAMPLE_BYTES : QD_SAMPLE_FLOATS;
    if (scaling->dtype != QD_PIXEL_UINT8)
        conversion->black = conversion->white = 0;
    return true;
}

void qd_conversion_release(qd_conversion *conversion)
{
    qd_bytes_release(&conversion->text);
    qd_scaling_release(&conversion->scaling);
}

bool qd_conversion_equal(const qd_conversion *a, const qd_conversion *b)
{
    return qd_shape_equal(a->shape, b->shape) && a->required == b->required &&
           strcmp(qd_bytes_text(&a->text), qd_bytes_text(&b->text)) == 0 && a->black == b->black &&
           a->white == b->white && a->narrows_bytes == b->narrows_bytes;
}

/* Bytes among deeper pictures have no share in their units, and fill the range. */
static bool fit_in_ranges(const qd_conversion *c, qd_raster raster, void *sample, qd_error *err)
{
    const qd_scaling *scaling = &c->scaling;
    double zeros[QD_MAX_IMAGE_CHANNELS], fulls[QD_MAX_IMAGE_CHANNELS];
    bool fills = scaling->dtype != QD_PIXEL_UINT8 && qd_number_is_byte(raster.type);
    for (int i = 0; fills && i < c->shape.channels; i++) {
        zeros[i] = 0;
        fulls[i] = UINT8_MAX;
    }
    int size = qd_shape_size(c->shape);
    float *values = c->stored == QD_SAMPLE_FLOATS ? sample : qd_alloc(size, sizeof *values, err);
    raster.alpha &= c->required <= QD_GREY_OR_RGB;
    bool ok = values &&
              qd_raster_fit_floats(raster, c->shape, scaling->alpha, fills ? zeros : scaling->low,
                                   fills ? fulls : scaling->high, values, err);
    if (c->stored == QD_SAMPLE_FLOATS)
        return ok;
    for (int i = 0; ok && i < size; i++)
        ((uint8_t *)sample)[i] = (uint8_t)lrintf((values[i] + 1) * 127.5F);
    free(values);
    return ok;
}

bool qd_conversion_apply(const qd_conversion *conversion, qd_raster raster, void *sample,
                         qd_error *err)
{
    uint8_t *bytes = NULL;
    if (conversion->scaling.dtype == QD_PIXEL_UINT8 &&
        (conversion->narrows_bytes || !qd_number_is_byte(raster.type))) {
        bytes = qd_raster_to_bytes(&raster, conversion->black, conversion->white, err);
        if (!bytes)
            return false;
    }
    bool ok = conversion->scaling.kind == QD_DATA_BYTES
                  ? qd_raster_fit(raster, conversion->shape, sample, err)
                  : fit_in_ranges(conversion, raster, sample, err);
    free(bytes);
    return ok;
}
