#include "master/data/receipt.h"

#include "common/base/blob.h"
#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/base/parallel.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Part of the cache's key: raise it when the same files would give another receipt. */
enum { RECIPE = 12 };

typedef struct {
    const qd_data_files *source;
    qd_digest *digests;
} hashing;

/* An archive stands for all its files. */
static int count_on_disk(const qd_data_files *source)
{
    return source->archived ? 1 : source->count;
}

static const char *path_on_disk(const qd_data_files *source, int index)
{
    return source->archived ? source->root.text : qd_data_files_file(source, index);
}

/* A file that cannot be read has no digest; its reader says why. */
static bool hash_file(void *context, int index, int worker, qd_error *err)
{
    const hashing *h = context;
    qd_mapping contents;
    if (worker == 0 && index % 256 == 0)
        qd_show_progress("checking", index, count_on_disk(h->source));
    if (qd_file_map(&contents, path_on_disk(h->source, index), err)) {
        h->digests[index] = qd_digest_of(contents.data, contents.size);
        qd_mapping_release(&contents);
    }
    return qd_interrupt_check(err);
}

static void describe_pairs(const qd_column_pairs *pairs, qd_bytes *key)
{
    qd_bytes_printf(key, "%d %d ", pairs->exclusive, pairs->count);
    for (int i = 0; i < pairs->count; i++)
        qd_bytes_printf(key, "%s%c%s%c", pairs->pairs[i][0], '\0', pairs->pairs[i][1], '\0');
}

static void describe_settings(const qd_reader *reader, qd_bytes *key)
{
    const qd_dataloader_settings *s = &reader->settings;
    qd_data_files_format format = reader->source.format;
    const int numbers[] = {RECIPE,
                           (int)format,
                           format == QD_FORMAT_TOY ? (int)s->dataset_name : 0,
                           (int)s->kind,
                           (int)s->formats,
                           s->image_size.width,
                           s->image_size.height,
                           s->image_size.square,
                           s->channels,
                           (int)s->alpha,
                           (int)s->precision,
                           (int)s->labels,
                           (int)s->scaling,
                           (int)s->header,
                           s->delimiter,
                           s->decimal,
                           reader->one_hot,
                           (int)s->dates,
                           (int)s->totals,
                           s->columns.exclusive,
                           s->columns.count,
                           reader->shape.channels,
                           reader->shape.height,
                           reader->shape.width};
    qd_bytes_append(key, numbers, sizeof numbers);
    qd_bytes_append(key, s->range, sizeof s->range);
    qd_bytes_printf(key, "%s%c", s->encoding, '\0');
    for (int i = 0; i < s->columns.count; i++)
        qd_bytes_printf(key, "%d %s%c", s->columns.choices[i].type, s->columns.choices[i].name,
                        '\0');
    qd_bytes_printf(key, "%s%c%s%c", s->sequence_id, '\0', s->sequence_time, '\0');
    describe_pairs(&s->lookups, key);
    describe_pairs(&s->orders, key);
    qd_bytes_printf(key, "%s", qd_bytes_text(&reader->trained_text));
}

bool qd_receipt_find(const qd_reader *reader, qd_path *path, qd_error *err)
{
    const qd_data_files *source = &reader->source;
    hashing h = {source, qd_alloc(source->count, sizeof *h.digests, err)};
    qd_bytes key = {0};
    bool ok = h.digests && qd_parallel(count_on_disk(source), qd_core_count(), hash_file, &h, err);
    describe_settings(reader, &key);
    qd_bytes_printf(&key, "%c%s%c", '\0', qd_bytes_text(&source->manifest), '\0');
    for (int i = 0; ok && i < source->count; i++)
        qd_bytes_printf(&key, "%s%c%s%c", qd_data_files_name(source, i), '\0', h.digests[i].text,
                        '\0');
    ok = ok && qd_bytes_check(&key, err) &&
         qd_cache_path(path, "data", qd_digest_of(key.data, key.size).text, err);
    qd_bytes_release(&key);
    free(h.digests);
    return ok;
}

cJSON *qd_receipt_read(const char *path, qd_digest *digest)
{
    qd_error absent;
    cJSON *receipt = qd_json_read_file(path, &absent);
    if (qd_digest_parse(digest, qd_json_text(receipt, "blob")) && qd_blob_present(digest))
        return receipt;
    cJSON_Delete(receipt);
    return NULL;
}

static bool changed_since(const qd_data_files *source, struct timespec start)
{
    struct stat info;
    for (int i = 0; i < count_on_disk(source); i++)
        if (stat(path_on_disk(source, i), &info) == 0 &&
            (info.st_ctim.tv_sec != start.tv_sec ? info.st_ctim.tv_sec > start.tv_sec
                                                 : info.st_ctim.tv_nsec > start.tv_nsec))
            return true;
    return false;
}

bool qd_receipt_write(const qd_reader *reader, const qd_digest *digest, const char *path,
                      struct timespec start, qd_error *err)
{
    if (changed_since(&reader->source, start))
        return true;
    cJSON *receipt = cJSON_CreateObject();
    cJSON_AddStringToObject(receipt, "blob", digest->text);
    cJSON_AddItemToObject(receipt, "notes", cJSON_Duplicate(reader->notes, true));
    if (reader->class_names)
        cJSON_AddItemToObject(receipt, "class_names", cJSON_Duplicate(reader->class_names, true));
    return qd_json_write_file(path, receipt, err);
}
