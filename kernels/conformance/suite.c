#include "kernels/conformance/suite.h"

#include "kernels/conformance/cases.h"
#include "kernels/conformance/memory_checks.h"
#include "kernels/conformance/self_checks.h"
#include "kernels/device/device.h"

#include <stdarg.h>
#include <string.h>

typedef void (*table_entry)(void);

static bool has_case(size_t slot)
{
    bool found = slot == QD_SLOT(close); /* left to the backend's owner */
    for (size_t i = 0; i < qd_memory_check_count; i++)
        found |= qd_memory_checks[i].slot == slot;
    for (size_t i = 0; i < qd_case_count; i++)
        found |= qd_cases[i].op->slot == slot;
    return found;
}

bool qd_conformance_covers(size_t table_size, qd_error *err)
{
    for (size_t slot = 0; slot < table_size; slot += sizeof(table_entry))
        if (!has_case(slot))
            return qd_fail(err, "entry %zu of qd_backend_ops has no conformance case",
                           slot / sizeof(table_entry) + 1);
    return true;
}

static bool is_complete(const qd_backend_ops *ops, qd_error *err)
{
    table_entry entries[sizeof *ops / sizeof(table_entry)];
    memcpy(entries, ops, sizeof entries);
    for (size_t i = 0; i < QD_COUNT(entries); i++)
        if (!entries[i])
            return qd_fail(err, "entry %zu of qd_backend_ops is NULL", i + 1);
    return true;
}

typedef struct {
    FILE *report;
    qd_error *first_failure;
    int passed, failed;
} tally;

QD_PRINTF(2) static void say(const tally *t, const char *format, ...)
{
    if (!t->report)
        return;
    va_list args;
    va_start(args, format);
    vfprintf(t->report, format, args);
    va_end(args);
    fflush(t->report); /* a fault in a kernel may end the process */
}

static bool count(tally *t, const char *name, bool passed, qd_error *failure)
{
    if (passed) {
        t->passed++;
        return true;
    }
    qd_error_prefix(failure, "%s", name);
    say(t, QD_CONFORMANCE_FAILED "%s\n", failure->message);
    if (t->failed++ == 0)
        *t->first_failure = *failure;
    return false;
}

static void count_check(tally *t, const char *name, bool passed, qd_error *failure)
{
    if (count(t, name, passed, failure))
        say(t, "ok      %s\n", name);
}

static void run_cases(tally *t, qd_backend *backend, bool tf32)
{
    qd_error failure;
    for (size_t first = 0, end = 0; first < qd_case_count; first = end) {
        const qd_case_op *op = qd_cases[first].op;
        char name[80];
        snprintf(name, sizeof name, "%s%s", op->name, tf32 ? " in TF32" : "");
        bool passed = true, wanted = !tf32 || op->may_use_tf32;
        for (; end < qd_case_count && qd_cases[end].op == op; end++)
            if (wanted)
                passed &=
                    count(t, name, qd_case_run(&qd_cases[end], backend, tf32, &failure), &failure);
        if (wanted && passed)
            say(t, "ok      %s (%zu cases)\n", name, end - first);
    }
}

static bool set_precision(tally *t, qd_backend *backend, bool strict_fp32)
{
    qd_error failure;
    qd_backend_settings settings = {.threads = 1, .callers = 1, .strict_fp32 = strict_fp32};
    return backend->ops->configure(backend, settings, &failure) ||
           count(t, "configure", false, &failure);
}

/* Only a GPU is allowed TF32's error, and only in the operations that the setting is about. */
static void run_both_precisions(tally *t, qd_backend *backend)
{
    bool gpu = qd_device_is_gpu(backend);
    if (set_precision(t, backend, gpu))
        run_cases(t, backend, false);
    if (gpu && set_precision(t, backend, false))
        run_cases(t, backend, true);
}

bool qd_conformance_run(qd_backend *backend, FILE *report, qd_error *err)
{
    if (!qd_conformance_covers(sizeof *backend->ops, err) || !is_complete(backend->ops, err))
        return qd_wrap(err, "%s", backend->name);

    tally t = {.report = report, .first_failure = err};
    qd_error failure;
    say(&t, "Conformance of %s\n", backend->name);
    count_check(&t, "Philox's known answers", qd_check_philox(&failure), &failure);
    count_check(&t, "shuffles", qd_check_shuffles(&failure), &failure);
    count_check(&t, "reference gradients", qd_check_reference_gradients(&failure), &failure);
    for (size_t i = 0; i < qd_memory_check_count; i++) {
        const qd_memory_check *check = &qd_memory_checks[i];
        count_check(&t, check->name, qd_memory_check_run(check, backend, &failure), &failure);
    }
    run_both_precisions(&t, backend);
    say(&t, "%d passed, %d failed\n", t.passed, t.failed);
    return t.failed == 0 || qd_wrap(err, "%s failed %d of %d conformance cases; the first",
                                    backend->name, t.failed, t.passed + t.failed);
}
