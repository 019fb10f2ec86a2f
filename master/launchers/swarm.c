/* Docker Swarm: a stack of clients. The master stays outside, so each replica publishes a free port
 * on its node. */
#include "master/launchers/jobs.h"

/* As a YAML string, in which Compose replaces nothing. */
static void write_text(const char *text, qd_bytes *out)
{
    qd_bytes_printf(out, "'");
    for (; *text; text++)
        qd_bytes_printf(out, *text == '\'' || *text == '$' ? "%c%c" : "%c", *text, *text);
    qd_bytes_printf(out, "'");
}

static void write_resources(const qd_launcher_settings *settings, qd_bytes *out)
{
    qd_bytes_printf(out, "      resources:\n        reservations:\n          cpus: '%d'\n",
                    settings->cpus);
    if (settings->memory_mb)
        qd_bytes_printf(out, "          memory: %dM\n", settings->memory_mb);
    if (settings->gpus)
        qd_bytes_printf(out,
                        "          generic_resources:\n"
                        "            - discrete_resource_spec: {kind: GPU, value: %d}\n",
                        settings->gpus);
}

static void write_file(const qd_job_spec *spec, qd_bytes *out)
{
    const qd_launcher_settings *settings = spec->settings;
    qd_bytes_printf(out, "version: '3.8'\n"
                         "secrets:\n  token: {file: token}\n"
                         "volumes:\n  cache: {name: quadrille-cache}\n"
                         "services:\n  client:\n    image: ");
    write_text(settings->image, out);
    qd_bytes_printf(out, "\n    command: [");
    for (const char *const *word = spec->args; *word; word++) {
        write_text(*word, out);
        qd_bytes_printf(out, "%s", word[1] ? ", " : "");
    }
    qd_bytes_printf(out,
                    "]\n"
                    "    environment: {role: client}\n"
                    "    secrets: [{source: token, target: quadrille_token}]\n"
                    "    volumes: ['cache:/cache']\n"
                    "    ports: [{target: 5000, mode: host}]\n"
                    "    deploy:\n"
                    "      replicas: %d\n"
                    "      endpoint_mode: dnsrr\n"
                    "      restart_policy: {delay: 1s, max_attempts: 3, window: 60s}\n"
                    "      placement:\n        constraints: [",
                    spec->count);
    qd_lines line;
    for (int i = 0; qd_lines_at(&settings->directives, i, line.text, sizeof line.text); i++) {
        qd_bytes_printf(out, "%s", i ? ", " : "");
        write_text(line.text, out);
    }
    qd_bytes_printf(out, "]\n");
    write_resources(settings, out);
}

const qd_scheduler qd_swarm = {
    .title = "Swarm",
    .file = "stack.yml",
    .write_file = write_file,
    .functions =
        /* A slot's tasks come newest first. */
    "tasks() {\n"
    "    ids=$(docker service ps --quiet --no-trunc \"${name}_client\") || return\n"
    "    [ -z \"$ids\" ] || docker inspect --type task --format \\\n"
    "        '{{.ID}}|{{.Slot}}|{{.NodeID}}|{{.DesiredState}}|{{.Status.State}}|"
    "{{range .Status.PortStatus.Ports}}{{.PublishedPort}} {{end}}|{{.Status.Err}}' $ids\n"
    "}\n"
    "save_log() {\n"
    "    [ -e \"$folder/$1.saved\" ] ||\n"
    "        timeout 10 docker service logs --raw \"$1\" >>\"$logs/$noun-$2.log\" 2>&1\n"
    "    : >\"$folder/$1.saved\"\n"
    "}\n"
    /* A manager may give 0.0.0.0 as its first address. */
    "address_of() {\n"
    "    [ -s \"$folder/$1.node\" ] || docker node inspect --format \\\n"
    "        '{{.Status.Addr}} {{with .ManagerStatus}}{{.Addr}}{{end}}' \"$1\" |\n"
    "        sed 's/^0\\.0\\.0\\.0 //; s/[ :].*//' >\"$folder/$1.node\"\n"
    "    cat \"$folder/$1.node\"\n"
    "}\n",
    .start = "cd \"$folder\" && exec docker stack deploy --with-registry-auth "
             "--compose-file stack.yml \"$name\"\n",
    .query = "tasks >\"$folder/tasks\" || exit\n"
             "while IFS='|' read -r id slot node wish state port problem; do\n"
             "    i=$((slot - 1))\n"
             "    [ \"$state\" != failed ] || save_log \"$id\" \"$i\"\n"
             "    [ \"$slot\" != \"$previous\" ] || continue\n"
             "    previous=$slot\n"
             "    case $wish/$state in\n"
             "    running/running) echo \"listening on $(address_of \"$node\"):${port%% *}\" "
             ">\"$folder/$i.address\" ;;\n"
             "    running/failed | running/rejected | running/complete) state=restarting ;;\n"
             "    esac\n"
             "    echo \"$i $state $problem\"\n"
             "done <\"$folder/tasks\"\n",
    .farewell = "tasks | while IFS='|' read -r id slot node rest; do\n"
                "    [ -z \"$node\" ] || save_log \"$id\" $((slot - 1))\n"
                "done\n",
    .cancel = "docker stack rm \"$name\"\n",
    .left = "for kind in service secret network; do\n"
            "    docker $kind ls --quiet --filter \"label=com.docker.stack.namespace=$name\" ||\n"
            "        return\n"
            "done\n",
    .running = (const char *const[]){"running", NULL},
    .ended = (const char *const[]){"failed", "rejected", "complete", "shutdown", NULL},
};
