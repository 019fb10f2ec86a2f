/* Files and folders. Every error names its path. */
#pragma once

#include "kernels/error.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

typedef struct {
    char text[PATH_MAX];
} qd_path;

/* A path that is too long is bad input. */
QD_PRINTF(3) bool qd_path_format(qd_path *path, qd_error *err, const char *format, ...);
/* The path from the root, with links left as they are. It need not exist. */
bool qd_path_absolute(qd_path *absolute, const char *path, qd_error *err);
/* Where the running program was started from, even if a newer one has taken its place. */
bool qd_path_of_self(qd_path *program, qd_error *err);
/* The folder that holds the running program. */
bool qd_path_of_program(qd_path *folder, qd_error *err);

bool qd_is_file(const char *path);
bool qd_is_folder(const char *path);
/* For a file that the user named as output: bad input if anything has that name, unless it is a
 * file and the user gave --overwrite. */
bool qd_output_check(const char *path, bool overwrite, qd_error *err);
/* Makes the parents too. An existing folder is fine. */
bool qd_folder_make(const char *path, qd_error *err);
/* Leaves a folder of that name alone. An absent file is fine. */
bool qd_file_remove(const char *path, qd_error *err);
/* Removes a file, or a folder with all in it. Follows no link. An absent one is fine. */
bool qd_path_remove(const char *path, qd_error *err);
/* Returns once the file's contents, or the folder's entries, would survive a loss of power. */
bool qd_path_sync(const char *path, qd_error *err);

/* The names in a folder, sorted, without "." and "..". */
typedef struct {
    struct dirent **entries;
    int count;
} qd_listing;

/* An absent folder has none. */
bool qd_listing_init(qd_listing *listing, const char *folder, qd_error *err);
void qd_listing_release(qd_listing *listing);

/* A regular file's contents, read-only and shared between processes. */
typedef struct {
    const char *data;
    size_t size;
} qd_mapping;

/* A file that cannot be opened is bad input. */
bool qd_file_map(qd_mapping *mapping, const char *path, qd_error *err);
void qd_mapping_release(qd_mapping *mapping);

/* A file that is written under a temporary name, and appears whole or not at all. */
typedef struct {
    FILE *stream;
    qd_path path, temporary;
} qd_atomic_file;

bool qd_atomic_file_open(qd_atomic_file *draft, const char *path, qd_error *err);
/* Reports any failed write to the stream. Closes the draft either way. */
bool qd_atomic_file_commit(qd_atomic_file *draft, qd_error *err);
/* Does nothing to a closed draft. */
void qd_atomic_file_discard(qd_atomic_file *draft);
/* If the name is a draft's, the length of the name that it was to get; else 0. */
int qd_atomic_file_target_length(const char *name);

/* Through a draft. */
bool qd_file_write(const char *path, const void *data, size_t size, qd_error *err);
/* The same, and synced before it appears, so that a loss of power leaves the old or the new. */
bool qd_file_write_synced(const char *path, const void *data, size_t size, qd_error *err);
bool qd_file_copy(const char *existing, const char *path, qd_error *err);
/* A hard link, or a copy on file systems that have none. */
bool qd_file_link(const char *existing, const char *path, qd_error *err);
