#include "master/data/image/picture_notes.h"

enum { MOST_NAMED = 20, MOST_RANGES = 8 };

/* From 1, in a file with several; else 0. */
static int page_number(const qd_picture_set *set, int index)
{
    int file = qd_picture_at(set, index)->file, first = index;
    while (first && qd_picture_at(set, first - 1)->file == file)
        first--;
    bool more = index + 1 < set->count && qd_picture_at(set, index + 1)->file == file;
    return index > first || more ? index - first + 1 : 0;
}

void qd_note_skipped_pictures(const qd_picture_set *set)
{
    int skipped = 0;
    for (int i = 0; i < set->count; i++) {
        const qd_picture *picture = qd_picture_at(set, i);
        if (!picture->problem || ++skipped > MOST_NAMED)
            continue;
        const char *name = qd_data_files_name(&set->reader->source, picture->file);
        char page[32] = "";
        if (page_number(set, i))
            snprintf(page, sizeof page, "page %d%s", page_number(set, i), *name ? " of " : "");
        qd_note(set->reader, QD_LOG_WARNING, "skipped %s%s: %s", page, name, picture->problem);
    }
    if (skipped > MOST_NAMED)
        qd_note(set->reader, QD_LOG_WARNING, "skipped %d more images that cannot be read",
                skipped - MOST_NAMED);
}

typedef struct {
    int stored[QD_STORAGE_COUNT];
    int read, files, cropped, resized, animated, transparent, in_colour, deep;
    double brightest_byte;
} tally;

static tally tally_of(const qd_picture_set *set, qd_shape shape)
{
    tally t = {0};
    for (int i = 0, file = -1; i < set->count; i++) {
        const qd_picture *picture = qd_picture_at(set, i);
        const qd_survey *survey = &picture->survey;
        if (picture->problem)
            continue;
        double across = (double)survey->traits.width / shape.width;
        double down = (double)survey->traits.height / shape.height;
        t.read++;
        t.files += picture->file != file;
        file = picture->file;
        t.stored[survey->traits.storage]++;
        t.cropped += across != down;
        t.resized += QD_MIN(across, down) != 1;
        t.animated += survey->traits.animated;
        t.transparent += survey->transparent;
        t.in_colour += survey->traits.colour;
        t.deep += !qd_number_is_byte(survey->type);
        for (int channel = 0; channel < survey->colours; channel++)
            t.brightest_byte = fmax(t.brightest_byte, survey->ends[channel][QD_HIGH_END].peak);
    }
    return t;
}

static void note_counts(qd_reader *reader, const tally *t, const qd_conversion *c)
{
    static const char *const names[QD_STORAGE_COUNT] = {"grey",   "RGB",           "palette",
                                                        "CMYK",   "with alpha",    "multichannel",
                                                        "16-bit", "32- or 64-bit", "float"};
    qd_bytes counts = {0};
    for (int storage = 0; storage < QD_STORAGE_COUNT; storage++)
        if (t->stored[storage])
            qd_bytes_printf(&counts, "%s%d %s", counts.size ? ", " : "", t->stored[storage],
                            names[storage]);
    if (t->files < t->read && reader->source.format == QD_FORMAT_PICTURES)
        qd_bytes_printf(&counts, ", from the pages of %d file%s", t->files, qd_plural(t->files));
    qd_note(reader, QD_LOG_INFO, "read %s; cropped %d and resized %d to %dx%d %s",
            qd_bytes_text(&counts), t->cropped, t->resized, c->shape.width, c->shape.height,
            qd_channels_label_of(c->shape.channels, c->scaling.alpha).text);
    qd_bytes_release(&counts);
    if (t->animated)
        qd_note(reader, QD_LOG_INFO, "took only the first frame of %d animation%s", t->animated,
                qd_plural(t->animated));
}

static void note_channels(qd_reader *reader, const tally *t, const qd_conversion *c)
{
    const qd_dataloader_settings *settings = &reader->settings;
    if (c->scaling.alpha && settings->alpha == QD_ALPHA_AUTO)
        qd_note(reader, QD_LOG_INFO,
                "kept alpha, as %d of %d pictures have transparent pixels; "
                "dataloader.alpha: white lays them over white",
                t->transparent, t->read);
    if (c->shape.channels == 1 && t->in_colour && !settings->channels)
        qd_note(reader, QD_LOG_INFO,
                "the pictures that are stored in colour hold only greys; "
                "dataloader.channels: 3 keeps them RGB");
    if (c->shape.channels == 4 && !c->scaling.alpha && reader->source.format == QD_FORMAT_NPY)
        qd_note(reader, QD_LOG_INFO,
                "the fourth channel is learnt like the others; if it is "
                "opacity, set dataloader.alpha: keep");
}

static void note_ranges(qd_reader *reader, const qd_conversion *c)
{
    const qd_scaling *scaling = &c->scaling;
    int colours = c->shape.channels - scaling->alpha;
    bool alike = true;
    for (int i = 1; i < colours; i++)
        alike &= scaling->low[i] == scaling->low[0] && scaling->high[i] == scaling->high[0];
    qd_bytes ranges = {0};
    for (int i = 0; i < (alike ? 1 : QD_MIN(colours, MOST_RANGES)); i++)
        qd_bytes_printf(&ranges, "%s%g to %g", i ? ", " : "", scaling->low[i], scaling->high[i]);
    qd_note(reader, QD_LOG_INFO, "the values are %s, and are learnt from %s%s%s",
            qd_pixel_type_names[scaling->dtype], qd_bytes_text(&ranges),
            !alike && colours > MOST_RANGES ? " and so on" : "",
            alike ? "" : ", channel by channel");
    qd_bytes_release(&ranges);
    if (c->clips)
        qd_note(reader, QD_LOG_WARNING,
                "lone pixels far outside that range are taken for hot or "
                "dead ones, and clipped; dataloader.range sets another");
}

void qd_note_conversion(const qd_picture_set *set, const qd_conversion *conversion)
{
    qd_reader *reader = set->reader;
    tally t = tally_of(set, conversion->shape);
    bool bytes = conversion->scaling.dtype == QD_PIXEL_UINT8;
    note_counts(reader, &t, conversion);
    if (!bytes && t.deep < t.read)
        qd_note(reader, QD_LOG_WARNING,
                "%d of the pictures have only 8 bits, and are stretched to "
                "the data's range",
                t.read - t.deep);
    if (bytes && (t.deep || conversion->narrows_bytes))
        qd_note(reader, QD_LOG_INFO, "read %d as bytes, with %g as black and %g as white",
                conversion->narrows_bytes ? t.read : t.deep, conversion->black, conversion->white);
    if (reader->shape.channels)
        return;
    note_channels(reader, &t, conversion);
    if (conversion->stored == QD_SAMPLE_FLOATS)
        note_ranges(reader, conversion);
    else if (!t.deep && !conversion->narrows_bytes && t.brightest_byte <= QD_NEARLY_BLACK)
        qd_note(reader, QD_LOG_WARNING, "the images are nearly black, at most %g of 255%s",
                t.brightest_byte,
                reader->settings.precision == QD_PRECISION_BYTES
                    ? "; dataloader.precision: auto scales them to their range"
                    : "");
}
