#include "kernels/cpu/free_memory.h"

#include "kernels/cpu/operations.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Where one version of cgroups keeps a group's memory figures. */
typedef struct {
    const char *mount, *limit, *usage;
    const char *reclaimable[2]; /* in memory.stat: the page cache, which counts as usage */
} hierarchy;

static const hierarchy version_2 = {
    "/sys/fs/cgroup", "memory.max", "memory.current", {"inactive_file ", "active_file "}};
static const hierarchy version_1 = {"/sys/fs/cgroup/memory",
                                    "memory.limit_in_bytes",
                                    "memory.usage_in_bytes",
                                    {"total_inactive_file ", "total_active_file "}};

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The number after `label` at the start of a line, times `unit`; or else the fallback. */
static uint64_t read_figure(const char *folder, const char *name, const char *label, uint64_t unit,
                            uint64_t fallback)
{
    FILE *file = open_in(folder, name);
    if (!file)
        return fallback;
    uint64_t figure = fallback;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, label, strlen(label)) == 0) {
            char *digits = line + strlen(label), *end;
            uint64_t number = strtoull(digits, &end, 10);
            figure = end == digits ? fallback : number * unit;
            break;
        }
    }
    fclose(file);
    return figure;
}

static uint64_t minus(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Every ancestor's limit holds too. In a container, the mount may show only the last of them. */
static uint64_t group_room(const char *root, const hierarchy *h, char *group)
{
    uint64_t least = UINT64_MAX;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s%s%s", root, h->mount, group) >= (int)sizeof folder)
            continue;
        uint64_t limit = read_figure(folder, h->limit, "", 1, UINT64_MAX);
        if (limit == UINT64_MAX)
            continue;
        uint64_t used = read_figure(folder, h->usage, "", 1, 0);
        for (size_t i = 0; i < QD_COUNT(h->reclaimable); i++)
            used = minus(used, read_figure(folder, "memory.stat", h->reclaimable[i], 1, 0));
        least = QD_MIN(least, minus(limit, used));
    }
    return least;
}

static uint64_t cgroup_room(const char *root)
{
    uint64_t least = UINT64_MAX;
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return least;
    /* Each line is ID:CONTROLLERS:GROUP, and version 2 names no controllers. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (!*controllers || strstr(controllers, "memory")) {
            uint64_t room = group_room(root, *controllers ? &version_1 : &version_2, group);
            least = QD_MIN(least, room);
        }
    }
    fclose(file);
    return least;
}

static uint64_t address_room(const char *root)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return minus(limit.rlim_cur, read_figure(root, "proc/self/status", "VmSize:", 1024, 0));
}

size_t qd_free_memory(const char *root)
{
    uint64_t system = read_figure(root, "proc/meminfo", "MemAvailable:", 1024, SIZE_MAX);
    uint64_t group = cgroup_room(root), address = address_room(root);
    return (size_t)QD_MIN(system, QD_MIN(group, address));
}

size_t qd_cpu_available_bytes(qd_backend *backend)
{
    (void)backend;
    return qd_free_memory("");
}
