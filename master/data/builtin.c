#include "master/data/builtin.h"

#include "common/config/keys.h"
#include "master/data/download.h"
#include "master/data/locate.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#define IMAGES "train-images-idx3-ubyte.gz"
#define LABELS "train-labels-idx1-ubyte.gz"
#define CIFAR_ARCHIVE "cifar-10-binary.tar.gz"

enum { LIPIZZANER_SIDE = 64 };

typedef struct {
    const char *name, *address;
    const char *folder, *system_folder; /* the first is torchvision's, below the data folder */
    qd_remote_file files[2];
    const char *advice;
} public_set;

static const public_set public_sets[] = {
    [QD_DATASET_MNIST] =
        {"mnist",
         "https://ossci-datasets.s3.amazonaws.com/mnist",
         "/MNIST/raw",
         NULL,
         {{LABELS, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c", 28881},
          {IMAGES, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609", 9912422}},
         IMAGES " and " LABELS},
    [QD_DATASET_FASHION_MNIST] =
        {"fashion_mnist",
         "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
         "/FashionMNIST/raw",
         "/usr/share/datasets/fashion-mnist",
         {{LABELS, "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845", 29515},
          {IMAGES, "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84", 26421880}},
         IMAGES " and " LABELS " (Debian's package dataset-fashion-mnist will do too)"},
    [QD_DATASET_CIFAR] = {"cifar",
                          "https://www.cs.toronto.edu/~kriz",
                          "",
                          NULL,
                          {{CIFAR_ARCHIVE,
                            "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
                            170052171}},
                          CIFAR_ARCHIVE " or the folder cifar-10-batches-bin"},
};

/* A mirror holds each set's files in a folder of the set's name. */
static bool download_set(const public_set *set, const char *folder, qd_error *err)
{
    const char *mirror = getenv("QUADRILLE_DATA_MIRROR");
    qd_path base;
    bool ok = mirror && *mirror ? qd_path_format(&base, err, "%s/%s", mirror, set->name)
                                : qd_path_format(&base, err, "%s", set->address);
    for (size_t i = 0; ok && i < QD_COUNT(set->files) && set->files[i].name; i++)
        ok = qd_download(base.text, set->files[i], folder, err);
    if (ok || err->code == QD_INTERRUPTED)
        return ok;
    qd_error cause = *err;
    return qd_reject(err,
                     "%s was not found, and cannot be fetched (%s). Put %s, from %s, in %s, or set "
                     "dataloader.path to your copy",
                     set->name, cause.message, set->advice, set->address, folder);
}

static bool locate_idx_set(qd_data_files *source, const public_set *set, const char *data,
                           qd_error *err)
{
    qd_path raw, above;
    return qd_path_format(&raw, err, "%s%s", data, set->folder) &&
           qd_path_format(&above, err, "%s", raw.text) &&
           qd_locate_idx(source, dirname(above.text), err) &&
           (source->count || !set->system_folder ||
            qd_locate_idx(source, set->system_folder, err)) &&
           (source->count ||
            (download_set(set, raw.text, err) && qd_locate_idx(source, raw.text, err)));
}

static bool locate_cifar_set(qd_data_files *source, const char *data, qd_error *err)
{
    qd_path archive, batches;
    return qd_locate_cifar(source, data, err) &&
           (source->count ||
            (download_set(&public_sets[QD_DATASET_CIFAR], data, err) &&
             qd_path_format(&archive, err, "%s/" CIFAR_ARCHIVE, data) &&
             qd_path_format(&batches, err, "%s/cifar-10-batches-bin", data) &&
             qd_unpack(archive.text, batches.text, err) && qd_locate(source, batches.text, err)));
}

/* A set that cannot be downloaded, in the first of two places that exists. */
static bool locate_copy(qd_data_files *source, const char *data, const char *name,
                        const char *other, const char *what, qd_error *err)
{
    qd_path path;
    if (!qd_path_format(&path, err, "%s/%s", data, name))
        return false;
    if (access(path.text, F_OK) == 0)
        return qd_locate(source, path.text, err);
    if (access(other, F_OK) == 0)
        return qd_locate(source, other, err);
    return qd_reject(err, "%s was not found. Put it at %s, or set dataloader.path to your copy",
                     what, path.text);
}

bool qd_locate_named(qd_reader *reader, const char *output_dir, qd_error *err)
{
    qd_dataloader_settings *settings = &reader->settings;
    qd_dataset_name name = settings->dataset_name;
    qd_data_files *source = &reader->source;
    qd_path data, other;
    if (!qd_path_format(&data, err, "%s/data", output_dir))
        return false;
    if ((name == QD_DATASET_CIFAR || name == QD_DATASET_CELEBA) && !settings->image_size.width)
        settings->image_size = (qd_image_size){LIPIZZANER_SIDE, LIPIZZANER_SIDE};
    switch (name) {
    case QD_DATASET_MNIST:
    case QD_DATASET_FASHION_MNIST:
        return locate_idx_set(source, &public_sets[name], data.text, err);
    case QD_DATASET_CIFAR:
        return locate_cifar_set(source, data.text, err);
    case QD_DATASET_CELEBA:
        settings->channels = settings->channels ? settings->channels : QD_CHANNELS_STORED;
        return qd_path_format(&other, err, "%s/img_align_celeba", data.text) &&
               locate_copy(source, data.text, "celeba/img_align_celeba", other.text,
                           "CelebA's folder of images", err);
    case QD_DATASET_NETWORK_TRAFFIC:
        settings->kind = QD_ARRAY_SEQUENCES;
        return locate_copy(source, data.text, "network_data/network_capture.npy",
                           "data/network_data/network_capture.npy",
                           "The capture, an NPY array of [sequences, steps, values],", err);
    case QD_DATASET_MOOC_FILE:
        return *settings->file_name.text
                   ? qd_locate(source, settings->file_name.text, err) ||
                         qd_wrap(err, "dataloader.file_name")
                   : qd_reject(err, "mooc_file needs dataloader.file_name: the table to read");
    default:
        source->format = QD_FORMAT_TOY;
        return qd_path_format(
            &source->root, err, "%s",
            qd_choice_name(qd_key_find("dataloader.dataset_name")->choices, name));
    }
}
