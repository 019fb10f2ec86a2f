#include "tests/support/programs.h"

#include "common/base/clock.h"
#include "common/base/rng_keys.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PROGRAMS = 256, MOST_ARGS = 96 };

static pid_t running[MOST_PROGRAMS];

int isolate(void **state)
{
    static const char *const inherited[] = {"DOCKER", "SWARM", QD_TOKEN_VARIABLE,
                                            "QUADRILLE_CUDA_PLUGIN", "QUADRILLE_CLIENT_PROGRAM"};
    for (size_t i = 0; i < QD_COUNT(inherited); i++)
        unsetenv(inherited[i]);
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    setenv("QUADRILLE_DATA_MIRROR", "http://127.0.0.1:1", 1); /* no test downloads anything */
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("HF_HUB_CACHE", scratch("hub"), 1);
    return !qd_http_setup(&err);
}

int end_programs(void **state)
{
    for (int i = 0; i < MOST_PROGRAMS; i++) {
        if (running[i]) {
            pid_t pid = running[i];
            running[i] = 0;
            kill(pid, SIGKILL);
            await_child(pid);
        }
    }
    return 0;
}

static void replace_pid(pid_t old, pid_t replacement)
{
    int i = 0;
    while (i < MOST_PROGRAMS && running[i] != old)
        i++;
    check(i < MOST_PROGRAMS, "too many programs");
    running[i] = replacement;
}

static int append_args(const char **argv, int count, const char *const *args)
{
    for (; args && *args; args++) {
        check(count < MOST_ARGS - 1, "too many arguments");
        argv[count++] = *args;
    }
    return count;
}

program start_program(const char *name, const char *const *args)
{
    static int started;
    program p = {.out_path = scratch("%s-%d.out", name, ++started)};
    p.err_path = scratch("%s-%d.err", name, started);
    qd_path path;
    assert_ok(qd_path_format(&path, &err, QD_BINARY_DIR "/bin/%s", name));
    const char *argv[MOST_ARGS] = {path.text};
    append_args(argv, 1, args);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, 1, p.out_path, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&files, 2, p.err_path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(posix_spawn(&p.pid, path.text, &files, NULL, (char **)argv, environ), 0);
    posix_spawn_file_actions_destroy(&files);
    replace_pid(0, p.pid);
    return p;
}

int await_exit(program *p)
{
    int status = 0;
    for (int64_t start_ms = qd_now_ms(); waitpid(p->pid, &status, WNOHANG) == 0; qd_sleep_ms(5))
        check(qd_now_ms() - start_ms < WAIT_LIMIT_MS, "it hangs: %s", file_text(p->err_path));
    replace_pid(p->pid, 0);
    p->out = file_text(p->out_path);
    p->err = file_text(p->err_path);
    check(!strstr(p->err, "Sanitizer") && !strstr(p->err, "runtime error"), "%s", p->err);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool file_holds(const char *path, const char *text)
{
    qd_mapping contents = {0};
    bool holds = qd_file_map(&contents, path, &err) &&
                 memmem(contents.data, contents.size, text, strlen(text));
    qd_mapping_release(&contents);
    return holds;
}

const char *await_text(const program *p, const char *path, const char *text)
{
    for (int64_t start_ms = qd_now_ms();; qd_sleep_ms(10)) {
        siginfo_t ended = {0};
        waitid(P_PID, p->pid, &ended, WEXITED | WNOHANG | WNOWAIT);
        if (file_holds(path, text))
            break;
        check(!ended.si_pid && qd_now_ms() - start_ms < WAIT_LIMIT_MS, "no \"%s\": %s", text,
              file_text(p->err_path));
    }
    return file_text(path);
}

void await_message(const program *p, const char *text)
{
    await_text(p, p->err_path, text);
}

static program expect_status(int expected, program p)
{
    int status = await_exit(&p);
    check(status == expected, "status %d, not %d: %s", status, expected, p.err);
    return p;
}

program run_program(int expected_status, const char *name, const char *const *args)
{
    return expect_status(expected_status, start_program(name, args));
}

program start_client(const char *const *args)
{
    const char *argv[MOST_ARGS] = {"--listen", "127.0.0.1:0", "--device", "cpu", "--threads", "1"};
    append_args(argv, 6, args);
    program p = start_program("client", argv);
    const char *address = await_text(&p, p.out_path, "\n") + strlen(QD_LISTENING_PREFIX);
    snprintf(p.address.text, sizeof p.address.text, "%.*s", (int)strcspn(address, "\n"), address);
    return p;
}

const char *nodes_setting(const program *clients, int count)
{
    static char text[MOST_PROGRAMS * 48];
    int used = snprintf(text, sizeof text, "general.distribution.client_nodes=[");
    for (int i = 0; i < count; i++)
        used += snprintf(text + used, sizeof text - used, "{address: 127.0.0.1, port: %s}%s",
                         strchr(clients[i].address.text, ':') + 1, i + 1 < count ? ", " : "]");
    return text;
}

const char *bar_images(void)
{
    enum { COUNT = 240, SIDE = 8 };
    const char *folder = scratch("bars");
    if (qd_is_folder(folder))
        return folder;
    uint8_t images[16 + COUNT * SIDE * SIDE] = {0, 0, 8, 3,    0, 0, 0, COUNT,
                                                0, 0, 0, SIDE, 0, 0, 0, SIDE};
    uint8_t labels[8 + COUNT] = {0, 0, 8, 1, 0, 0, 0, COUNT};
    for (int i = 0; i < COUNT * SIDE * SIDE; i++) {
        int label = i / (SIDE * SIDE) % 4, row = i / SIDE % SIDE;
        labels[8 + i / (SIDE * SIDE)] = (uint8_t)label;
        images[16 + i] =
            (uint8_t)((row / 2 == label ? 190 : 20) + qd_draw_below((qd_key){0}, i, 50));
    }
    assert_ok(qd_folder_make(folder, &err));
    assert_ok(qd_file_write(scratch("bars/train-images-idx3-ubyte"), images, sizeof images, &err));
    assert_ok(qd_file_write(scratch("bars/train-labels-idx1-ubyte"), labels, sizeof labels, &err));
    return folder;
}

program start_master(const char *out, const char *const *args)
{
    char text[2 * PATH_MAX + 512];
    snprintf(text, sizeof text,
             "general: {output_dir: '%s'}\n"
             "dataloader: {path: '%s', batch_size: 50}\n"
             "master: {score_sample_size: 200}\n"
             "trainer:\n"
             "  n_iterations: 3\n"
             "  params:\n"
             "    selection_period: 1\n"
             "    race_iterations: 1\n"
             "    fitness: {fitness_sample_size: 30}\n"
             "    score: {score_sample_size: 100, period: 1}\n",
             scratch("output"), bar_images());
    const char *argv[MOST_ARGS] = {"--config", scratch_file("quick.yml", text),
                                   "--device", "cpu",
                                   "--out",    scratch("%s", out)};
    append_args(argv, 6, args);
    return start_program("master", argv);
}

program run_master(int expected_status, const char *out, const char *const *args)
{
    return expect_status(expected_status, start_master(out, args));
}

qd_reply request(const program *client, const char *method, const char *path, const char *token,
                 const char *body)
{
    qd_token secret = {0};
    snprintf(secret.text, sizeof secret.text, "%s", token ? token : "");
    qd_request sent = {.method = method,
                       .address = client->address.text,
                       .path = path,
                       .token = &secret,
                       .body = body,
                       .body_size = body ? strlen(body) : 0,
                       .reply_limit = 1 << 28,
                       .silence_ms = WAIT_LIMIT_MS};
    qd_http *http = qd_http_new(&err);
    qd_reply reply;
    assert_ok(http && qd_http_send(http, &sent, &err));
    assert_true(qd_http_next(http, WAIT_LIMIT_MS, &reply));
    qd_http_free(http);
    return reply;
}

cJSON *get_json(const program *client, const char *path)
{
    qd_reply reply = request(client, NULL, path, NULL, NULL);
    check(reply.status == 200, "GET %s: %d %s", path, reply.status, reply.problem);
    cJSON *json = qd_json_parse(reply.body.data, reply.body.size, &err);
    qd_bytes_release(&reply.body);
    assert_ok(json);
    return json;
}

bool is_busy(const program *client)
{
    cJSON *status = get_json(client, "/status");
    bool busy = !cJSON_IsFalse(qd_json_item(status, "busy"));
    cJSON_Delete(status);
    return busy;
}

cJSON *read_json_file(const char *path)
{
    const char *text = file_text(path);
    cJSON *json = qd_json_parse(text, strlen(text), &err);
    assert_ok(json);
    return json;
}

bool same_bytes(const char *path, const char *other_path)
{
    qd_mapping a, b;
    assert_ok(qd_file_map(&a, path, &err) && qd_file_map(&b, other_path, &err));
    bool same = a.size && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
    qd_mapping_release(&a);
    qd_mapping_release(&b);
    return same;
}

bool same_networks(const char *out, const char *other_out, int side)
{
    bool same = true;
    for (int i = 0; i < 3 * side * side; i++) {
        int row = i / 3 / side, column = i / 3 % side;
        char name[64] = "mixture.yml";
        if (i % 3)
            snprintf(name, sizeof name, "%s-%d-%d.safetensors",
                     i % 3 == 1 ? "generator" : "discriminator", row, column);
        same &= same_bytes(scratch("%s/cell-%d-%d/%s", out, row, column, name),
                           scratch("%s/cell-%d-%d/%s", other_out, row, column, name));
    }
    return same;
}
