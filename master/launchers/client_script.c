#include "master/launchers/client_script.h"

#include "master/launchers/jobs.h"
#include "master/launchers/shell.h"

#include <string.h>

#define NODE_PREFIX "running on "
/* $HOSTNAME may be inherited from another machine, as it is in a Slurm step. */
#define SAY_NODE "echo \"" NODE_PREFIX "$(uname -n)\"\n"

static bool is_allotted(const qd_launcher_settings *settings)
{
    return settings->type != QD_LAUNCHER_SSH && settings->type != QD_LAUNCHER_TMUX;
}

const char *qd_client_device(const qd_client_recipe *recipe)
{
    if (strcmp(recipe->device, "auto") != 0)
        return recipe->device;
    /* A job that asked for no GPU may still see one, which is somebody else's. */
    return recipe->settings->gpus ? "cuda" : is_allotted(recipe->settings) ? "cpu" : "auto";
}

int qd_client_threads(const qd_client_recipe *recipe)
{
    const qd_launcher_settings *settings = recipe->settings;
    bool one_core = settings->type == QD_LAUNCHER_SLURM || settings->type == QD_LAUNCHER_CONDOR;
    return recipe->threads ? recipe->threads : QD_MAX(settings->cpus, (int)one_core);
}

/* Where no scheduler does it, the `sharers` clients of a machine split its GPUs and cores. */
static void write_command(const qd_client_recipe *recipe, int sharers, qd_bytes *out)
{
    const char *device = qd_client_device(recipe);
    int threads = qd_client_threads(recipe);
    qd_shell_quote(recipe->program, out);
    qd_bytes_printf(out, " --listen \"${QUADRILLE_HOST:-$host}:0\" --device %s%s", device,
                    sharers > 1 && strcmp(device, "cuda") == 0 ? ":$place" : "");
    if (threads)
        qd_bytes_printf(out, " --threads %d", threads);
    else if (sharers > 1)
        qd_bytes_printf(out, " --threads $((($(nproc) + %d) / %d))", sharers - 1, sharers);
}

static void write_cache(const qd_launcher_settings *settings, qd_bytes *out)
{
    if (*settings->cache_dir.text) {
        qd_bytes_printf(out, "export ");
        qd_shell_assign("QUADRILLE_CACHE", settings->cache_dir.text, out);
    } else if (settings->type != QD_LAUNCHER_TMUX) {
        qd_bytes_printf(out,
                        "export QUADRILLE_CACHE=/tmp/quadrille-$UID\n"
                        "mkdir -p -m 700 \"$QUADRILLE_CACHE\"\n"
                        "if [[ -L $QUADRILLE_CACHE || ! -O $QUADRILLE_CACHE ]]; then\n"
                        "    echo \"$QUADRILLE_CACHE is not yours; set launcher.cache_dir\" >&2\n"
                        "    exit 1\n"
                        "fi\n");
    }
}

void qd_client_script_write_job(const qd_client_recipe *recipe, qd_bytes *out)
{
    bool here = recipe->settings->type == QD_LAUNCHER_TMUX;
    write_cache(recipe->settings, out);
    qd_bytes_printf(out, "%s\n{\n" SAY_NODE, here ? "host=127.0.0.1 place=$index" : "host=0.0.0.0");
    write_command(recipe, here ? recipe->count : 1, out);
    /* Other machines see what is written over NFS only once the file is closed. */
    qd_bytes_printf(out, " \\\n    --token-file \"$folder/token\" --lifeline \"$folder/lifeline\"\n"
                         "} > >(exec head -n 2 >\"$folder/$index.address\")\n");
}

/* Counts the clients below `end` that go to the same host as client `index`. */
static int on_same_host(const qd_lines *hosts, int index, int end)
{
    char own[256], other[256];
    int host_count = qd_lines_count(hosts), same = 0;
    if (!host_count)
        return 0;
    qd_lines_at(hosts, index % host_count, own, sizeof own);
    for (int i = 0; i < host_count && i < end; i++)
        if (qd_lines_at(hosts, i, other, sizeof other) && strcmp(own, other) == 0)
            same += (end - i + host_count - 1) / host_count;
    return same;
}

void qd_client_script_write_remote(const qd_client_recipe *recipe, int index, const char *token,
                                   qd_bytes *out)
{
    const qd_launcher_settings *settings = recipe->settings;
    bool ssh = settings->type == QD_LAUNCHER_SSH;
    /* In braces, Bash reads it all before it runs any. */
    qd_bytes_printf(out, "{\n");
    /* Until the client watches the tether, this does, in case a set-up line hangs. */
    if (*settings->setup.text)
        qd_bytes_printf(out, "{ while read -r _; do :; done; kill 0; } <&0 &>/dev/null &\n"
                             "watcher=$!\n");
    qd_script_write_setup(settings, out);
    if (*settings->setup.text)
        qd_bytes_printf(out, "kill $watcher\n");
    write_cache(settings, out);
    if (ssh)
        qd_bytes_printf(out,
                        "place=%d\n"
                        "read -r _ _ host _ <<<\"$SSH_CONNECTION\"\n"
                        "[[ $host == *.* && $host != *:* ]] || ",
                        on_same_host(&settings->hosts, index, index));
    qd_bytes_printf(out, "host=0.0.0.0\nexport ");
    qd_shell_assign(QD_TOKEN_VARIABLE, token, out);
    qd_bytes_printf(out, "echo\n" SAY_NODE "exec ");
    write_command(recipe, ssh ? on_same_host(&settings->hosts, index, recipe->count) : 1, out);
    qd_bytes_printf(out, " --lifeline -\n}\n");
}

/* What follows the prefix in the last whole line that starts with it. */
static void find_line(const char *text, const char *prefix, qd_address *rest)
{
    size_t skip = strlen(prefix);
    *rest->text = '\0';
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        if (strncmp(text, prefix, skip) == 0)
            snprintf(rest->text, sizeof rest->text, "%.*s", (int)(end - text - skip), text + skip);
}

bool qd_announcement_parse(qd_address *address, const char *text)
{
    static const char anywhere[] = "0.0.0.0:";
    qd_address node, listening;
    find_line(text, NODE_PREFIX, &node);
    find_line(text, QD_LISTENING_PREFIX, &listening);
    if (strncmp(listening.text, anywhere, strlen(anywhere)) != 0)
        return qd_address_parse(address, listening.text);
    char named[2 * sizeof node];
    snprintf(named, sizeof named, "%s:%s", node.text, listening.text + strlen(anywhere));
    return qd_address_parse(address, named);
}
