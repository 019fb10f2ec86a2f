#include "master/export/class_choice.h"

#include "common/base/log.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

static bool reject_without_classes(const qd_class_request *request, const qd_scaling *scaling,
                                   qd_error *err)
{
    const char *flag = request->name_count ? "class" : request->balanced ? "balanced" : "labels";
    if (!qd_data_kind_has_pixels(scaling->kind))
        return qd_reject(err, "--%s is for pictures, and these generators make %s", flag,
                         scaling->kind == QD_DATA_TABLE
                             ? "rows of a table; --where COLUMN=VALUE picks among those"
                             : "sequences, which have no classes");
    return qd_reject(err,
                     "--%s: these generators take no class, because their data had no labels or "
                     "their network has no embedding. Train a conditional network on pictures with "
                     "a subfolder for each class; see docs/networks.md",
                     flag);
}

static bool list_names(qd_class_choice *choice, qd_error *err)
{
    qd_classes classes = choice->description.net.classes;
    choice->count = classes.count;
    choice->names = qd_alloc(classes.count + 1, sizeof *choice->names, err);
    choice->numbers = qd_alloc(classes.count, sizeof *choice->numbers, err);
    choice->chosen = qd_alloc(classes.count, sizeof *choice->chosen, err);
    if (!choice->names || !choice->numbers || !choice->chosen)
        return false;
    const cJSON *name = classes.names ? classes.names->child : NULL;
    for (int i = 0; i < classes.count; i++) {
        snprintf(choice->numbers[i], sizeof *choice->numbers, "%d", i);
        choice->names[i] = name ? name->valuestring : choice->numbers[i];
        name = name ? name->next : NULL;
    }
    return true;
}

static bool reject_unknown(const qd_class_choice *choice, const char *name, qd_error *err)
{
    qd_classes classes = choice->description.net.classes;
    if (!classes.names)
        return qd_reject(err,
                         "--class: there is no class \"%.255s\"; these generators' classes have no "
                         "names, only the numbers from 0 to %d",
                         name, classes.count - 1);
    const char *nearest = qd_name_nearest(choice->names, name);
    return qd_reject(
        err,
        "--class: there is no class \"%.255s\"; did you mean \"%.255s\"? The generators have %s",
        name, nearest, qd_classes_label_of(classes, qd_name_index(choice->names, nearest)).text);
}

/* A name that is given twice counts once. */
static bool choose(qd_class_choice *choice, const char *name, qd_error *err)
{
    int label = qd_name_index(choice->names, name);
    if (label < 0)
        return reject_unknown(choice, name, err);
    for (int i = 0; i < choice->chosen_count; i++)
        if (choice->chosen[i] == label)
            return true;
    choice->chosen[choice->chosen_count++] = label;
    return true;
}

bool qd_class_choice_init(qd_class_choice *choice, const qd_mixture *mixture,
                          const qd_scaling *scaling, const qd_class_request *request, int draws,
                          qd_error *err)
{
    *choice = (qd_class_choice){0};
    if (!qd_class_request_labels(request))
        return true;
    if (!qd_mixture_describe(mixture, &choice->description, err))
        return false;
    if (!choice->description.net.classes.count || !qd_data_kind_has_pixels(scaling->kind))
        return reject_without_classes(request, scaling, err);
    if (!list_names(choice, err))
        return false;
    for (int i = 0; i < request->name_count; i++)
        if (!choose(choice, request->names[i], err))
            return false;
    for (int i = 0; request->balanced && !request->name_count && i < choice->count; i++)
        choice->chosen[choice->chosen_count++] = i;
    if (choice->chosen_count > draws) {
        qd_warn("a --sample-size of %d leaves out %d of the %d classes", draws,
                choice->chosen_count - draws, choice->chosen_count);
        choice->chosen_count = draws;
    }
    return true;
}

void qd_class_choice_release(qd_class_choice *choice)
{
    free(choice->names);
    free(choice->numbers);
    free(choice->chosen);
    qd_model_release(&choice->description);
    *choice = (qd_class_choice){0};
}
