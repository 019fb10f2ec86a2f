#include "common/gpu/first_use.h"

#include "common/base/blob.h"
#include "common/base/log.h"
#include "common/gpu/self_test.h"
#include "kernels/device/device.h"

#include <string.h>
#include <unistd.h>

/* The file that stands for a pass. It is named by the digest of its text. */
typedef struct {
    qd_path path;
    char text[sizeof(qd_gpu_identity){0}.text + 128];
} pass;

static bool describe_pass(pass *p, int index)
{
    qd_error ignored;
    qd_gpu_identity identity;
    qd_mapping plugin = {0};
    if (!qd_device_identify(index, &identity, &ignored) ||
        !qd_file_map(&plugin, identity.plugin, &ignored))
        return false;
    snprintf(p->text, sizeof p->text, "plug-in: %s\n%s",
             qd_digest_of(plugin.data, plugin.size).text, identity.text);
    qd_mapping_release(&plugin);
    return qd_cache_path(&p->path, "gpus", qd_digest_of(p->text, strlen(p->text)).text, &ignored);
}

void qd_first_use_record(int index, bool passed)
{
    pass p;
    if (!describe_pass(&p, index))
        return;
    if (passed)
        qd_file_write(p.path.text, p.text, strlen(p.text), &(qd_error){0});
    else
        unlink(p.path.text);
}

typedef struct {
    bool remembered;
    qd_self_test test;
} check;

static void begin(check *c, int index, const char *client)
{
    pass p;
    c->remembered = describe_pass(&p, index) && qd_is_file(p.path.text);
    if (c->remembered)
        return;
    qd_info("checking cuda:%d against the reference, before its first use", index);
    qd_self_test_start(&c->test, client, index);
}

static bool conclude(check *c, int index, qd_error *err)
{
    return c->remembered || qd_self_test_finish(&c->test, err) ||
           qd_wrap(err, "cuda:%d failed its first-use check", index);
}

typedef struct {
    const char *client;
    bool refused;
} opening;

static bool passes(int index, void *context, qd_error *err)
{
    opening *o = context;
    check c;
    begin(&c, index, o->client);
    o->refused = !conclude(&c, index, err);
    return !o->refused;
}

qd_backend *qd_device_open_checked(const char *device, const char *client, char *why,
                                   size_t why_size, qd_error *err)
{
    opening o = {.client = client};
    qd_backend *backend = qd_device_open_if(device, passes, &o, why, why_size, err);
    if (backend && o.refused) {
        qd_warn("taking the CPU: %s", why);
        size_t used = strlen(backend->name);
        snprintf(backend->name + used, sizeof backend->name - used,
                 ", as its GPU failed the first-use check");
        snprintf(why, why_size, "client --self-test lists the failures");
    }
    return backend;
}

static void add_device(qd_devices *devices, const char *name)
{
    snprintf(devices->names[devices->count++], sizeof *devices->names, "%s", name);
}

qd_devices qd_devices_for(const char *device, int most, const char *client)
{
    bool automatic = strcmp(device, "auto") == 0, checking = automatic && client;
    int present = automatic || strcmp(device, "cuda") == 0 ? qd_device_count_gpus() : 0;
    int gpus = QD_MIN(present, QD_MIN(most, QD_MOST_GPUS));
    check checks[QD_MOST_GPUS];
    for (int i = 0; checking && i < gpus; i++)
        begin(&checks[i], i, client);

    qd_devices devices = {0};
    for (int i = 0; i < gpus; i++) {
        qd_error failure;
        char name[sizeof *devices.names];
        snprintf(name, sizeof name, "cuda:%d", i);
        if (checking && !conclude(&checks[i], i, &failure))
            qd_warn("leaving out a GPU: %s", failure.message);
        else /* A lone auto can still take the CPU, if its GPU is full. */
            add_device(&devices, gpus == 1 ? device : name);
    }
    if (gpus && !devices.count)
        qd_warn("training on the CPU, since no GPU passed its check");
    if (!devices.count)
        add_device(&devices, gpus ? "cpu" : device);
    return devices;
}
