#include "master/commands/run_argument.h"

#include "common/base/bytes.h"
#include "master/rundir/folder.h"
#include "master/rundir/lock.h"

#include <glob.h>

const qd_flag qd_run_argument_flags[] = {{"help", NULL, "print this", 'h'}, {NULL, "DIR"}};

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    qd_run_argument *choice = context;
    choice->help |= flag != QD_OPERAND;
    return flag != QD_OPERAND ||
           (*choice->folder.text ? qd_reject(err, "name one run folder")
                                 : qd_path_format(&choice->folder, err, "%s", value));
}

static bool find_living_run(qd_path *folder, qd_error *err)
{
    glob_t runs = {0};
    qd_bytes names = {0};
    int count = 0;
    glob("output/*/master/*", GLOB_ONLYDIR, NULL, &runs);
    for (size_t i = 0; i < runs.gl_pathc; i++)
        if (qd_run_folder_is_held(runs.gl_pathv[i]))
            qd_bytes_printf(&names, "%s%s", count++ ? ", " : "", runs.gl_pathv[i]);
    globfree(&runs);
    bool ok = count == 1 ? qd_path_format(folder, err, "%s", qd_bytes_text(&names))
              : count    ? qd_reject(err, "name one of the running runs: %s", qd_bytes_text(&names))
                         : qd_reject(err, "no run under ./output is running; name a run's folder");
    qd_bytes_release(&names);
    return ok;
}

bool qd_run_argument_parse(qd_run_argument *choice, int argc, char **argv, qd_error *err)
{
    *choice = (qd_run_argument){0};
    const char *folder = choice->folder.text;
    if (!qd_flags_parse(qd_run_argument_flags, argc, argv, take_flag, choice, err))
        return false;
    if (choice->help)
        return true;
    if (!*folder)
        return find_living_run(&choice->folder, err);
    return qd_run_folder_holds_run(folder) || qd_run_folder_is_held(folder) ||
           qd_reject(err, "%s holds no run", folder);
}
