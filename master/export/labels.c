#include "master/export/labels.h"

#include "master/data/table/csv_field.h"
#include "master/export/npy_header.h"

static void write_names(const qd_label_writer *writer, FILE *out)
{
    fputs("label,class\n", out);
    for (int label = 0; label < writer->classes->count; label++) {
        fprintf(out, "%d,", label);
        if (writer->exact_texts)
            qd_field_write_exact(out, writer->classes->names[label]);
        else
            qd_field_write(out, writer->classes->names[label], false);
        fputc('\n', out);
    }
}

bool qd_label_writer_open(qd_label_writer *writer, int count, qd_error *err)
{
    const qd_destination *to = writer->to;
    qd_path path;
    if (to->labelled && to->batch)
        return qd_path_format(&path, err, "%s/" QD_BATCH_LIST, to->path) &&
               qd_atomic_file_open(writer->drafts, path.text, err);
    if (!to->labelled || to->format != QD_AS_NPY)
        return true;
    for (qd_companion which = 0; which < QD_COMPANION_COUNT; which++)
        if (!qd_destination_companion(to, which, &path, err) ||
            !qd_atomic_file_open(&writer->drafts[which], path.text, err))
            return false;
    char axes[16];
    snprintf(axes, sizeof axes, "%d,", count);
    qd_npy_write_header(writer->drafts[QD_ARRAY_LABELS].stream, "<i8", axes);
    write_names(writer, writer->drafts[QD_ARRAY_CLASSES].stream);
    return true;
}

void qd_label_writer_add(const qd_label_writer *writer, int sample, int label)
{
    FILE *out = writer->drafts->stream;
    if (out && writer->to->batch)
        qd_batch_list(writer->to->batch, sample, writer->classes->names[label], writer->exact_texts,
                      out);
    else if (out)
        fwrite(&(int64_t){label}, sizeof(int64_t), 1, out);
}

bool qd_label_writer_commit(qd_label_writer *writer, qd_error *err)
{
    for (int i = 0; i < QD_COMPANION_COUNT; i++)
        if (writer->drafts[i].stream && !qd_atomic_file_commit(&writer->drafts[i], err))
            return false;
    return true;
}

void qd_label_writer_discard(qd_label_writer *writer)
{
    for (int i = 0; i < QD_COMPANION_COUNT; i++)
        qd_atomic_file_discard(&writer->drafts[i]);
}
