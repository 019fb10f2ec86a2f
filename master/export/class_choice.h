/* The classes that `generate` is asked for. */
#pragma once

#include "master/mixture/draw.h"

typedef struct {
    const char *const *names; /* given with --class */
    int name_count;
    bool balanced, labels;
} qd_class_request;

/* Whether the samples' classes are to be written. */
static inline bool qd_class_request_labels(const qd_class_request *request)
{
    return request->name_count || request->balanced || request->labels;
}

/* All zeros if the request is empty. */
typedef struct {
    int count;
    const char **names; /* of all classes, and a NULL; their numbers if the files have no names */
    /* The classes that samples take in turn. With none, they come in the data's shares. */
    int *chosen, chosen_count;
    qd_model description;
    char (*numbers)[12];
} qd_class_choice;

/* For a mixture that has passed qd_mixture_check, and that many samples or interpolations. An
 * unknown name is bad input, as is any request of a mixture without classes. Release the choice
 * whether or not this succeeds. */
bool qd_class_choice_init(qd_class_choice *choice, const qd_mixture *mixture,
                          const qd_scaling *scaling, const qd_class_request *request, int draws,
                          qd_error *err);
void qd_class_choice_release(qd_class_choice *choice);
