/* What every test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/clock.h"
#include "common/base/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* A test program that cannot run here prints why and returns this. */
enum { EXIT_SKIPPED = 77 };

/* The error that the macros below report; pass &err to the call. */
extern qd_error err;

/* cmocka does not tell the static analyser that a failure leaves the test. */
#define check(condition, ...)                                                                      \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg(__VA_ARGS__);                                                                 \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define assert_ok(call) check(call, "%s: %s", #call, err.message)

#define assert_contains(text, part) check(strstr(text, part), "\"%s\" is not in \"%s\"", part, text)

#define assert_fails(call, expected_code, part)                                                    \
    do {                                                                                           \
        check(!(call), "%s succeeded", #call);                                                     \
        assert_contains(err.message, part);                                                        \
        assert_int_equal(err.code, expected_code);                                                 \
    } while (0)

/* Phrased as acceptance, so NaN fails. */
#define assert_near(got, want, tolerance)                                                          \
    check(fabs((double)(got) - (double)(want)) <= (tolerance), "%s is %.9g, not %.9g", #got,       \
          (double)(got), (double)(want))

/* Only to turn a hang into a failure. */
enum { WAIT_LIMIT_MS = 120000 };

/* A loop that runs until the condition holds, and fails the test if that takes too long. */
#define repeat_until(condition)                                                                    \
    for (int64_t give_up_ms = qd_now_ms() + WAIT_LIMIT_MS; !(condition);                           \
         pause_or_give_up(give_up_ms, #condition))
#define await_true(condition)                                                                      \
    repeat_until (condition)                                                                       \
    continue
void pause_or_give_up(int64_t give_up_ms, const char *condition);
/* The child's status, as waitpid gives it. */
int await_child(pid_t child);

/* A path in this program's own temporary folder, which is removed at exit. The text lasts until
 * then too. */
QD_PRINTF(1) const char *scratch(const char *format, ...);
/* Writes text there, making folders as needed, and returns the path. */
const char *scratch_file(const char *name, const char *text);
/* The file's contents and a NUL, until exit. */
const char *file_text(const char *path);
