/* Removing and replacing a run's files by their exact names, so that whatever a user keeps beside
 * them stays. */
#pragma once

#include "common/config/config.h"

typedef struct {
    const char *pattern; /* for fnmatch, with FNM_EXTMATCH */
    /* Optional: the only cells, and the only extension of pictures, that the run has. */
    int rows, columns;
    const char *pictures;
} qd_file_set;

#define QD_OF_A_CELL "-+([0-9])-+([0-9]).safetensors"
#define QD_RUN_FILES                                                                               \
    ((qd_file_set){"@(config.yml|scores.json|metrics.csv|population.csv|best.csv|report.html|"     \
                   "real.png|nearest.safetensors|quadrille-dtypes.json)"})
#define QD_MIXTURE_FILES                                                                           \
    ((qd_file_set){                                                                                \
        "@(@(generator|discriminator)" QD_OF_A_CELL                                                \
        "|mixture.yml|calibration.safetensors|best.json|mixture-@([1-9]|10).@(png|jpg))"})
/* Of checkpoint/iteration-N, and of checkpoint/ itself. */
#define QD_CHECKPOINT_FILES                                                                        \
    ((qd_file_set){"@(@(generator|discriminator|state)" QD_OF_A_CELL                               \
                   "|checkpoint.json|config.yml|SHA256SUMS)"})
#define QD_RUN_ID_FILES ((qd_file_set){"@(run.json|extractor.safetensors|regions.safetensors)"})
#define QD_EVENT_FILES ((qd_file_set){"events.out.tfevents.0.quadrille"})
/* Those in logs/ that are written whole. */
#define QD_LOG_FILES ((qd_file_set){"status.json"})

/* Those of QD_MIXTURE_FILES that a run with this config writes. */
qd_file_set qd_mixture_files_of(const qd_config *config);

/* Whether the name is in the set, or is a draft of one that is. */
bool qd_is_own_file(qd_file_set set, const char *name);
bool qd_holds_own_files(const char *folder, qd_file_set set);

/* Removes the set, and the folder if that empties it. Of a link to a folder, only the link goes. */
bool qd_own_files_remove(const char *folder, qd_file_set set, qd_error *err);
/* Only the drafts that a killed process left. */
bool qd_own_drafts_remove(const char *folder, qd_file_set set, qd_error *err);

/* Puts the folder `draft` in the place of `folder`, whose other files move over to it. That is one
 * step where the file system can swap folders. */
bool qd_folder_replace(const char *folder, const char *draft, qd_file_set set, qd_error *err);
/* Removes such a draft, and gives back any other files that a swap left in it. */
bool qd_folder_discard_draft(const char *folder, const char *draft, qd_file_set set, qd_error *err);
