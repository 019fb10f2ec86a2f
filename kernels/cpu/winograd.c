/* The three operands are transformed tile by tile, and meet in one matrix product for each of the
 * 36 or 25 points, which takes a quarter or two fifths of the multiplications. A vector holds the
 * same pixel of several samples, so layers of few channels fill it too. A task transforms all that
 * it needs by itself, in blocks that suit the cache. */
#include "kernels/cpu/winograd.h"

#include "kernels/cpu/thread_scratch.h"

#include <string.h>

enum {
    TILE = QD_WINOGRAD_TILE,
    OVERLAP = 2,     /* the lines of x that two rows of tiles share */
    CACHE_LINE = 16, /* floats; pitches grow by it, as powers of two would collide in the cache */
};

/* x or y. */
typedef struct {
    qd_winograd_operand operand;
    float *values;
    int channels, height, width, padding;
    int phases, step, overlap; /* of its tiles */
    int block_channels;
    size_t line, plane_size; /* of a band of one channel, padded and as vectors */
    size_t *places;          /* of the band's values there */
} images;

/* A matrix for each point. Its rows are channels and their phases. */
typedef struct {
    float *values;
    size_t pitch, point;
} transformed;

/* The columns of those matrices: a band of rows of tiles, in some vectors of samples. */
typedef struct {
    int first_row, groups, band, down, columns;
} block;

typedef struct {
    int first, count;
} range;

typedef struct {
    qd_cpu *cpu;
    qd_conv_shape w;
    qd_winograd_operand result;
    int lanes, points, taps;
    int down, across; /* an image's tiles */
    int band_down, bands, block_groups, blocks;
    images x, y;
    float *filters;
    /* The layouts of a task's operands. The columns of the filters are the channels of y. */
    transformed of_images, of_filters;
    size_t *tables, *image_rows, *filter_rows, *ones, *vectors;
    int kept_filters;    /* the blocks of them that a task has room for */
    int task_blocks;     /* of the images; with more than one, the task keeps all its filters */
    int parity;          /* of the bands of x that this pass writes */
    int part_blocks;     /* the filters' gradient is summed in parts of this many blocks */
    float *partial_sums; /* of all parts but the first */
} convolution;

/* A task's own memory. */
typedef struct {
    transformed x, y, filters;
    float *plane;
} workspace;

static int tiles_in(int side)
{
    return qd_tile_count(side, TILE);
}

bool qd_winograd_suits(qd_conv_shape w)
{
    enum { FEWEST_FILTERS = 8 };
    int64_t covered = (int64_t)tiles_in(w.out_height) * tiles_in(w.out_width) * TILE * TILE;
    return w.stride <= 2 && w.kernel == w.stride + 2 && w.padding <= 1 &&
           (int64_t)w.channels * w.out_channels >= FEWEST_FILTERS &&
           2 * (int64_t)w.out_height * w.out_width > covered;
}

static block block_at(const convolution *c, int index)
{
    block b = {.first_row = index / c->bands * c->block_groups * c->lanes,
               .band = index % c->bands};
    b.groups = QD_MIN(c->block_groups, qd_tile_count(c->w.rows - b.first_row, c->lanes));
    b.down = QD_MIN(c->band_down, c->down - b.band * c->band_down);
    b.columns = b.groups * b.down * c->across * c->lanes;
    return b;
}

static int channel_blocks(const images *of)
{
    return qd_tile_count(of->channels, of->block_channels);
}

static range channels_at(const images *of, int index)
{
    int first = index * of->block_channels;
    return (range){first, QD_MIN(of->block_channels, of->channels - first)};
}

/* Those of the lines from `first` to `end` that the image has, in a plane that starts at `top`. */
static qd_winograd_runs lines_of(const images *of, qd_winograd_runs image, int top, int first,
                                 int end)
{
    first = QD_MAX(first, 0);
    image.runs += (size_t)first * of->width;
    image.vectors += (first - top) * of->line;
    image.count = (QD_MIN(end, of->height) - first) * of->width;
    return image;
}

/* Fills the matrices from the images or, as the adjoint, the images from the matrices. */
static void transform_images(const convolution *c, const images *of, const workspace *space,
                             block b, range channels, bool adjoint)
{
    const qd_winograd_transforms *loops = c->cpu->winograd;
    transformed m = of == &c->x ? space->x : space->y;
    size_t area = (size_t)of->height * of->width, pitch = area * of->channels;
    bool last = b.band == c->bands - 1;
    int top = b.band * c->band_down * of->step - of->padding;
    int end = last ? of->height : top + b.down * of->step + of->overlap;
    qd_winograd_tiles tiles = {space->plane, NULL,     b.down,
                               c->across,    of->line, (size_t)of->step * c->lanes,
                               m.point,      m.pitch,  c->lanes};
    if (!adjoint)
        memset(space->plane, 0, of->plane_size * sizeof(float));
    for (int group = 0; group < b.groups; group++) {
        int row = b.first_row + group * c->lanes;
        for (int i = 0; i < channels.count; i++) {
            qd_winograd_runs image = {of->values + row * pitch + (channels.first + i) * area,
                                      space->plane,
                                      of->places,
                                      pitch,
                                      c->w.rows - row,
                                      .ahead = area};
            qd_winograd_runs band = lines_of(of, image, top, top, end);
            tiles.points = m.values + m.pitch * i * of->phases + group * (b.columns / b.groups);
            if (!adjoint) {
                loops->gather(&band);
                loops->of[c->w.stride - 1][of->operand].forward(&tiles);
                continue;
            }
            if (of->overlap)
                memset(space->plane, 0, of->plane_size * sizeof(float));
            /* An odd band of x goes on from what the even ones have left in the lines they share.
             */
            for (int edge = 0; c->parity && edge < 2 - last; edge++) {
                int first = edge ? end - OVERLAP : top;
                qd_winograd_runs shared = lines_of(of, image, top, first, first + OVERLAP);
                loops->gather(&shared);
            }
            loops->of[c->w.stride - 1][of->operand].adjoint(&tiles);
            loops->scatter(&band);
        }
    }
}

/* The same for the filters between some channels of x and some of y. */
static void transform_filters(const convolution *c, float *filters, const workspace *space,
                              range of_x, range of_y, bool adjoint)
{
    const qd_winograd_transforms *loops = c->cpu->winograd;
    transformed m = space->filters;
    size_t pitch = (size_t)c->w.channels * c->taps, line = (size_t)c->w.kernel * c->lanes;
    for (int i = 0; i < of_y.count; i += c->lanes) {
        qd_winograd_runs runs = {filters + (of_y.first + i) * pitch + (size_t)of_x.first * c->taps,
                                 space->plane,
                                 c->vectors,
                                 pitch,
                                 of_y.count - i,
                                 of_x.count * c->taps,
                                 pitch * c->lanes};
        qd_winograd_tiles tiles = {space->plane, m.values + i, 1,
                                   of_x.count,   line,         line * c->w.kernel,
                                   m.point,      m.pitch,      m.pitch * c->x.phases};
        if (adjoint) {
            loops->of[c->w.stride - 1][QD_WINOGRAD_FILTERS].adjoint(&tiles);
            loops->scatter(&runs);
        } else {
            loops->gather(&runs);
            loops->of[c->w.stride - 1][QD_WINOGRAD_FILTERS].forward(&tiles);
        }
    }
}

static int block_rows(const images *of)
{
    return of->block_channels * of->phases;
}

static transformed layout_of(size_t pitch, int rows)
{
    return (transformed){NULL, pitch,
                         CACHE_LINE * (size_t)(qd_tile_count(pitch * rows, CACHE_LINE) | 1)};
}

static bool workspace_init(workspace *space, const convolution *c)
{
    *space = (workspace){layout_of(c->of_images.pitch, block_rows(&c->x)),
                         layout_of(c->of_images.pitch, block_rows(&c->y)),
                         layout_of(c->of_filters.pitch, block_rows(&c->x))};
    size_t plane = QD_MAX(QD_MAX(c->x.plane_size, c->y.plane_size),
                          QD_MAX((size_t)c->x.block_channels * c->taps * c->lanes,
                                 qd_panels_size((int)c->of_images.pitch, c->y.block_channels)));
    size_t matrices =
        c->points * (space->x.point + space->y.point + c->kept_filters * space->filters.point);
    space->x.values = qd_thread_scratch(c->cpu, matrices + plane);
    if (!space->x.values)
        return false;
    space->y.values = space->x.values + c->points * space->x.point;
    space->filters.values = space->y.values + c->points * space->y.point;
    space->plane = space->x.values + matrices;
    return true;
}

static int bands_in_pass(const convolution *c)
{
    return c->result == QD_WINOGRAD_Y ? c->bands : (c->bands + 1 - c->parity) / 2;
}

static int blocks_in_pass(const convolution *c)
{
    return c->blocks / c->bands * bands_in_pass(c);
}

/* y = filters^T x, or x = filters y, for one block and some channels of the result. */
static void convolve_block(const convolution *c, workspace space, block b, range made, bool first)
{
    bool to_y = c->result == QD_WINOGRAD_Y;
    const images *to = to_y ? &c->y : &c->x, *from = to_y ? &c->x : &c->y;
    transformed sums = to_y ? space.y : space.x, terms = to_y ? space.x : space.y;
    for (int i = 0; i < channel_blocks(from); i++) {
        range read = channels_at(from, i);
        transform_images(c, from, &space, b, read, false);
        if (first)
            transform_filters(c, c->filters, &space, to_y ? read : made, to_y ? made : read, false);
        for (size_t point = 0; point < (size_t)c->points; point++)
            c->cpu->matrices->multiply(
                &(qd_multiplication){sums.values + point * sums.point,
                                     space.filters.values + point * space.filters.point,
                                     c->image_rows,
                                     to_y ? c->ones : c->filter_rows,
                                     to_y ? c->filter_rows : c->ones,
                                     made.count * to->phases,
                                     {terms.values + point * terms.point, read.count * from->phases,
                                      b.columns, terms.pitch},
                                     .accumulate = i > 0});
        if (c->kept_filters > 1)
            space.filters.values += c->points * space.filters.point;
    }
    transform_images(c, to, &space, b, made, true);
}

static void images_task(const void *job, int task)
{
    const convolution *c = job;
    workspace space;
    if (!workspace_init(&space, c))
        return;
    bool to_y = c->result == QD_WINOGRAD_Y;
    const images *to = to_y ? &c->y : &c->x;
    int first = task / channel_blocks(to) * c->task_blocks, bands = bands_in_pass(c);
    for (int i = first; i < QD_MIN(first + c->task_blocks, blocks_in_pass(c)); i++)
        convolve_block(c, space,
                       block_at(c, to_y ? i : i / bands * c->bands + i % bands * 2 + c->parity),
                       channels_at(to, task % channel_blocks(to)), i == first);
}

static size_t filter_values(const convolution *c)
{
    return (size_t)c->w.channels * c->w.out_channels * c->taps;
}

/* filters = x y^T, for some channels of each and one part of the blocks. */
static void filters_task(const void *job, int task)
{
    const convolution *c = job;
    workspace space;
    if (!workspace_init(&space, c))
        return;
    range of_x = channels_at(&c->x, task % channel_blocks(&c->x));
    task /= channel_blocks(&c->x);
    range of_y = channels_at(&c->y, task % channel_blocks(&c->y));
    int part = task / channel_blocks(&c->y), first = part * c->part_blocks;
    for (int i = first; i < QD_MIN(c->blocks, first + c->part_blocks); i++) {
        block b = block_at(c, i);
        transform_images(c, &c->x, &space, b, of_x, false);
        transform_images(c, &c->y, &space, b, of_y, false);
        qd_panels panels = {space.plane, b.columns, of_y.count};
        for (size_t point = 0; point < (size_t)c->points; point++) {
            c->cpu->matrices->pack(panels, 0, b.columns, space.y.values + point * space.y.point,
                                   space.y.pitch, true);
            c->cpu->matrices->multiply(&(qd_multiplication){
                space.filters.values + point * space.filters.point,
                space.x.values + point * space.x.point, c->filter_rows, c->image_rows, c->ones,
                of_x.count * c->x.phases, panels, .accumulate = i > first, .whole_vectors = true});
        }
    }
    float *sums = part ? c->partial_sums + (part - 1) * filter_values(c) : c->filters;
    transform_filters(c, sums, &space, of_x, of_y, true);
}

static int parts_of(const convolution *c)
{
    return c->result == QD_WINOGRAD_FILTERS ? qd_tile_count(c->blocks, c->part_blocks) : 1;
}

static int task_count(const convolution *c)
{
    if (c->result == QD_WINOGRAD_FILTERS)
        return parts_of(c) * channel_blocks(&c->x) * channel_blocks(&c->y);
    return qd_tile_count(blocks_in_pass(c), c->task_blocks) *
           channel_blocks(c->result == QD_WINOGRAD_Y ? &c->y : &c->x);
}

static void limit_rows(images *of, int rows)
{
    of->block_channels = qd_even_size(of->channels, QD_MAX(rows / of->phases, 1));
}

/* The bands, the blocks of the channels that are summed over, and the parts decide how sums round,
 * so they follow from the shape alone. Only the result's channels are cut to suit the threads. */
static void choose_blocks(convolution *c)
{
    enum {
        COLUMNS = 64,        /* of a block */
        BLOCK_VALUES = 4096, /* for each point; layers of few channels take more columns */
        RESULT_ROWS = 128,
        DEPTH = 64,
        GRADIENT_TASKS = 8, /* about the fewest, if each can have two blocks */
    };
    int rows = c->x.channels * c->x.phases + c->y.channels;
    int tiles = QD_MAX(COLUMNS, BLOCK_VALUES / rows) / c->lanes;
    int groups = qd_tile_count(c->w.rows, c->lanes);
    c->band_down = qd_even_size(c->down, QD_MAX(tiles / c->across, 1));
    c->bands = qd_tile_count(c->down, c->band_down);
    c->block_groups = qd_even_size(groups, QD_MAX(tiles / (c->down * c->across), 1));
    c->blocks = c->bands * qd_tile_count(groups, c->block_groups);
    images *cut = c->result == QD_WINOGRAD_Y ? &c->y : &c->x;
    limit_rows(cut, RESULT_ROWS);
    limit_rows(cut == &c->y ? &c->x : &c->y, DEPTH);
    int parts =
        qd_tile_count(GRADIENT_TASKS, (size_t)channel_blocks(&c->x) * channel_blocks(&c->y));
    c->kept_filters = c->task_blocks = 1;
    c->part_blocks = QD_MAX(qd_tile_count(c->blocks, parts), 2);
    while (task_count(c) < qd_thread_pool_share(c->cpu->pool) && block_rows(cut) >= 16)
        limit_rows(cut, block_rows(cut) / 2);
}

/* A task takes several blocks, so that it transforms the filters once for them all. Filters beyond
 * the cache's size must be used more often to gain by it. Each thread still gets a few tasks, in
 * case one is held up. */
static void keep_filters(convolution *c)
{
    enum { CACHED_VALUES = 1 << 18, MOST_EXCESS = 4, TASKS_A_THREAD = 2 };
    int summed = channel_blocks(c->result == QD_WINOGRAD_Y ? &c->x : &c->y);
    size_t values = c->points * c->of_filters.pitch * block_rows(&c->x) * summed;
    int threads = qd_thread_pool_share(c->cpu->pool);
    int blocks = QD_MIN(blocks_in_pass(c),
                        qd_tile_count(task_count(c), threads > 1 ? TASKS_A_THREAD * threads : 1));
    if (c->result != QD_WINOGRAD_FILTERS && blocks > 1 &&
        values <= (size_t)CACHED_VALUES * QD_MIN(blocks, MOST_EXCESS)) {
        c->task_blocks = blocks;
        c->kept_filters = summed;
    }
}

/* The last band may have one more line, and each line one more value, that no window sees. */
static size_t size_plane(const convolution *c, images *of)
{
    int lines = c->band_down * of->step + of->overlap + (of->phases > 1);
    of->line =
        (size_t)QD_MAX(c->across * of->step + of->overlap, of->width + of->padding) * c->lanes;
    of->plane_size = lines * of->line;
    return (size_t)lines * of->width;
}

static void fill_places(const convolution *c, const images *of, size_t count)
{
    for (size_t first = 0, line = 0; first < count; first += of->width, line += of->line)
        for (size_t i = 0; i < (size_t)of->width; i++)
            of->places[first + i] = line + (i + of->padding) * c->lanes;
}

/* Free its tables and partial sums, whether or not this succeeds. */
static bool convolution_init(convolution *c, qd_cpu *cpu, qd_winograd_operand result,
                             qd_conv_shape w)
{
    int side = TILE + w.kernel / w.stride - 1;
    *c = (convolution){cpu,
                       w,
                       result,
                       cpu->winograd->lanes,
                       side * side,
                       w.kernel * w.kernel,
                       tiles_in(w.out_height),
                       tiles_in(w.out_width)};
    c->x = (images){QD_WINOGRAD_X, NULL,      w.channels,          w.height,
                    w.width,       w.padding, w.stride * w.stride, TILE * w.stride,
                    OVERLAP};
    c->y = (images){QD_WINOGRAD_Y, NULL, w.out_channels, w.out_height, w.out_width, 0, 1, TILE};
    choose_blocks(c);
    int columns = block_at(c, 0).columns, rows = QD_MAX(block_rows(&c->x), block_rows(&c->y));
    int longest = QD_MAX(columns, rows), taps = c->x.block_channels * c->taps;
    c->of_images.pitch = columns + (columns > 64 ? CACHE_LINE : 0);
    c->of_filters.pitch = qd_panels_size(1, c->y.block_channels);
    keep_filters(c);
    size_t of_x = size_plane(c, &c->x), of_y = size_plane(c, &c->y);
    c->tables = take_scratch(cpu, of_x + of_y + 2 * (size_t)rows + longest + taps, sizeof(size_t));
    c->partial_sums = take_scratch(cpu, (parts_of(c) - 1) * filter_values(c), sizeof(float));
    if (!c->tables || !c->partial_sums)
        return false;
    c->image_rows = fill_steps(c->tables, rows, c->of_images.pitch);
    c->filter_rows = fill_steps(c->image_rows + rows, rows, c->of_filters.pitch);
    c->ones = fill_steps(c->filter_rows + rows, longest, 1);
    c->vectors = fill_steps(c->ones + longest, taps, c->lanes);
    c->x.places = c->vectors + taps;
    c->y.places = c->x.places + of_x;
    fill_places(c, &c->x, of_x);
    fill_places(c, &c->y, of_y);
    return true;
}

void qd_winograd_convolve(qd_backend *backend, int members, qd_winograd_operand result, qd_span x,
                          qd_span y, qd_span filters, qd_conv_shape w)
{
    convolution c;
    bool ready = convolution_init(&c, cpu_of(backend), result, w);
    for (int i = 0; ready && i < members; i++) {
        size_t count = filter_values(&c);
        c.x.values = window_input(x, i, w);
        c.y.values = window_output(y, i, w);
        c.filters = required(filters, i, count);
        for (c.parity = 0; c.parity <= (result == QD_WINOGRAD_X); c.parity++)
            qd_thread_pool_run(c.cpu->pool, task_count(&c),
                               result == QD_WINOGRAD_FILTERS ? filters_task : images_task, &c);
        for (int part = 1; part < parts_of(&c); part++)
            c.cpu->elementwise->add_scaled(c.filters, c.partial_sums + (part - 1) * count, 1,
                                           count);
    }
    free(c.partial_sums);
    free(c.tables);
}
