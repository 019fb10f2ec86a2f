#include "tests/support/check.h"

#include "common/base/bytes.h"

#include <ftw.h>
#include <sys/wait.h>
#include <unistd.h>

qd_error err;

static qd_path folder;
static pid_t owner;
static qd_bytes kept; /* pointers that live until exit */

static const char *keep(char *text)
{
    check(text, "out of memory");
    qd_bytes_append(&kept, &text, sizeof text);
    return text;
}

void pause_or_give_up(int64_t give_up_ms, const char *condition)
{
    check(qd_now_ms() < give_up_ms, "it never came true that %s", condition);
    qd_sleep_ms(5);
}

int await_child(pid_t child)
{
    int status = 0;
    pid_t ended = 0;
    await_true((ended = waitpid(child, &status, WNOHANG)) != 0);
    assert_int_equal(ended, child);
    return status;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    return remove(path);
}

static void remove_folder(void)
{
    if (getpid() == owner)
        nftw(folder.text, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch(const char *format, ...)
{
    if (!owner) {
        const char *base = getenv("TMPDIR");
        assert_ok(qd_path_format(&folder, &err, "%s/quadrille-test-XXXXXX", base ? base : "/tmp"));
        assert_non_null(mkdtemp(folder.text));
        owner = getpid();
        atexit(remove_folder);
    }
    char name[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    qd_bytes path = {0};
    qd_bytes_printf(&path, "%s/%s", folder.text, name);
    return keep(path.data);
}

const char *scratch_file(const char *name, const char *text)
{
    const char *slash = strrchr(name, '/');
    if (slash)
        assert_ok(qd_folder_make(scratch("%.*s", (int)(slash - name), name), &err));
    const char *path = scratch("%s", name);
    assert_ok(qd_file_write(path, text, strlen(text), &err));
    return path;
}

const char *file_text(const char *path)
{
    qd_mapping contents;
    qd_bytes text = {0};
    assert_ok(qd_file_map(&contents, path, &err));
    qd_bytes_append(&text, contents.data, contents.size);
    qd_mapping_release(&contents);
    return keep(text.data);
}
