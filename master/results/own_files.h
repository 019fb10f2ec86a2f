/* Removing and replacing a run's files by their exact names, so that whatever a user keeps beside
 * them stays. */
#pragma once

#include "kernels/error.h"

typedef enum {
    QD_RUN_FILES,
    QD_MIXTURE_FILES,
    QD_CHECKPOINT_FILES, /* of checkpoint/iteration-N */
    QD_IDENTITY_FILES,   /* of checkpoint/ itself */
    QD_EVENT_FILES,
    QD_LOG_FILES, /* those in logs/ that are written whole */
} qd_file_set;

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
