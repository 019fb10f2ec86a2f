/* What a real client does with requests that are malformed, too large, stalled or from a browser.
 */
#include "tests/support/programs.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define BLOB "/blobs/0000000000000000000000000000000000000000000000000000000000000000"

static int open_with(const program *client, const char *text)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    address.sin_port = htons((uint16_t)strtol(strchr(client->address.text, ':') + 1, NULL, 10));
    int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){120, 0},
               sizeof(struct timeval));
    assert_int_equal(connect(connection, (struct sockaddr *)&address, sizeof address), 0);
    send(connection, text, strlen(text), MSG_NOSIGNAL);
    return connection;
}

/* The status of the answer; 0 if the client just hangs up. */
static int status_of(const program *client, const char *text)
{
    char answer[16] = "";
    int connection = open_with(client, text);
    recv(connection, answer, sizeof answer - 1, MSG_WAITALL);
    close(connection);
    return (int)strtol(answer + strlen("HTTP/1.1 "), NULL, 10);
}

static void a_web_page_cannot_use_a_client(void **state)
{
    static const struct {
        const char *headers;
        int status;
    } cases[] = {
        {"Host: 127.0.0.1:5000", 200},
        {"Host: localhost:5000\r\nSec-Fetch-Site: none", 200},
        {"Host: 127.0.0.1\r\nOrigin: http://pages.example", 403},
        {"Host: 127.0.0.1\r\nOrigin: null", 403},
        {"Host: 127.0.0.1\r\nSec-Fetch-Site: cross-site", 403},
        {"Host: rebound.example:5000", 403},
        {"Host: 127.0.0.1.rebound.example", 403},
    };
    static const char *const methods[] = {"GET /status", "DELETE /experiments"};
    program client = start_client(NULL);
    for (size_t i = 0; i < 2 * QD_COUNT(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "%s HTTP/1.1\r\n%s\r\n\r\n", methods[i % 2],
                 cases[i / 2].headers);
        check(status_of(&client, text) == cases[i / 2].status, "%s", text);
    }
    assert_int_equal(status_of(&client, "OPTIONS /experiments HTTP/1.1\r\nHost: 127.0.0.1\r\n"
                                        "Origin: http://pages.example\r\n"
                                        "Access-Control-Request-Method: POST\r\n\r\n"),
                     403);
}

static void malformed_and_oversized_requests_are_refused_unread(void **state)
{
    static const struct {
        const char *text;
        int status;
    } cases[] = {
        {"\x16\x03\x01 nonsense\r\n\r\n", 400},
        {"POST /experiments HTTP/1.1\r\nHost: a\r\nContent-Length: 4194305\r\n\r\n", 413},
        {"POST /experiments HTTP/1.1\r\nHost: a\r\nContent-Length: -5\r\n\r\n", 411},
        {"POST /experiments HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n", 411},
        {"PUT " BLOB " HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000000000000000\r\n\r\n", 413},
        {"GET /blobs/..%2F..%2Fpasswd HTTP/1.1\r\nHost: a\r\n\r\n", 404},
        {"GET /progress?after=-1 HTTP/1.1\r\nHost: a\r\n\r\n", 400},
    };
    static char long_header[100000];
    program client = start_client(NULL);
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        int status = status_of(&client, cases[i].text);
        check(status == cases[i].status, "%d for %s", status, cases[i].text);
    }
    snprintf(long_header, sizeof long_header, "GET /status HTTP/1.1\r\nA: %090000d\r\n\r\n", 0);
    assert_int_not_equal(status_of(&client, long_header), 200);
    assert_false(is_busy(&client));
}

static void stalled_requests_do_not_block_a_client(void **state)
{
    static const char *const beginnings[] = {
        "", "GET /sta", "POST /experiments HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{",
        "PUT " BLOB " HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\nx"};
    enum { MORE_THAN_ITS_THREADS = 80 };
    int stalled[MORE_THAN_ITS_THREADS];
    program client = start_client(NULL);
    for (int i = 0; i < MORE_THAN_ITS_THREADS; i++)
        stalled[i] = open_with(&client, beginnings[i % QD_COUNT(beginnings)]);
    assert_false(is_busy(&client));
    kill(client.pid, SIGTERM);
    assert_int_equal(await_exit(&client), 0);
    for (int i = 0; i < MORE_THAN_ITS_THREADS; i++)
        close(stalled[i]);
    qd_listing drafts;
    assert_ok(qd_listing_init(&drafts, scratch("cache/blobs"), &err));
    assert_int_equal(drafts.count, 0);
    qd_listing_release(&drafts);
}

static program start_guarded_client(void)
{
    return start_client(ARGS("--token-file", scratch_file("token", "open-sesame")));
}

#define TOKEN "Host: a\r\nAuthorization: Bearer open-sesame\r\n"
#define HELLO "GET /hello HTTP/1.1\r\nHost: a\r\n"

/* Reads whatever has come. */
static bool is_open(int connection)
{
    char ignored[4096];
    ssize_t size = 0;
    while ((size = recv(connection, ignored, sizeof ignored, MSG_DONTWAIT)) > 0)
        continue;
    return size < 0 && errno == EAGAIN;
}

static bool has_answered(int connection)
{
    char answer[16] = "";
    recv(connection, answer, sizeof answer - 1, MSG_DONTWAIT | MSG_PEEK);
    return strncmp(answer, "HTTP/1.1 200", strlen("HTTP/1.1 200")) == 0;
}

/* A slow request with the token comes first. It must be spared; and were the others only timed out,
 * it would be gone too before the answer comes. */
static void connections_that_ask_for_nothing_make_room(void **state)
{
    static const struct {
        const char *first, *again;
        bool guarded;
    } kinds[] = {
        {"", "", true},
        {"GET /sta", "", true},
        {HELLO "\r\n", HELLO "\r\n", true},
        {HELLO "\r\n", HELLO "\r\n", false},
        {HELLO "Content-Length: 99999999\r\n\r\n", "x", true},
    };
    enum { COUNT = 150 };
    for (size_t kind = 0; kind < QD_COUNT(kinds); kind++) {
        program client = kinds[kind].guarded ? start_guarded_client() : start_client(NULL);
        const char *again = kinds[kind].again;
        int held[COUNT], slow = open_with(&client, "POST /experiments HTTP/1.1\r\n" TOKEN
                                                   "Content-Length: 2\r\n\r\n{");
        for (int i = 0; i < COUNT; i++)
            held[i] = open_with(&client, kinds[kind].first);
        int asking = open_with(&client, "GET /status HTTP/1.1\r\n" TOKEN "\r\n");
        repeat_until (has_answered(asking)) {
            for (int i = 0; i < COUNT; i++)
                if (is_open(held[i]))
                    send(held[i], again, strlen(again), MSG_NOSIGNAL | MSG_DONTWAIT);
        }
        check(is_open(slow), "kind %zu held the client up", kind);
        for (int i = 0; i < COUNT; i++)
            close(held[i]);
        close(asking);
        close(slow);
    }
}

static void assert_nowhere(const char *folder, const char *secret)
{
    qd_listing names;
    assert_ok(qd_listing_init(&names, folder, &err));
    for (int i = 0; i < names.count; i++) {
        qd_path path;
        qd_mapping contents = {0};
        assert_ok(qd_path_format(&path, &err, "%s/%s", folder, names.entries[i]->d_name));
        if (qd_is_folder(path.text))
            assert_nowhere(path.text, secret);
        else
            assert_ok(qd_file_map(&contents, path.text, &err));
        check(!contents.size || !memmem(contents.data, contents.size, secret, strlen(secret)),
              "%s holds the token", path.text);
        qd_mapping_release(&contents);
    }
    qd_listing_release(&names);
}

static void the_token_is_written_nowhere(void **state)
{
    static const char token[] = "correct-horse-battery-staple";
    setenv(QD_TOKEN_VARIABLE, token, 1);
    program clients[] = {start_client(NULL), start_client(NULL)};
    run_master(0, "secret",
               ARGS("--set", nodes_setting(clients, 2), "--set", "grid.size=2", "--set",
                    "general.logging.log_level=DEBUG", "--set", "network.width=8"));
    unsetenv(QD_TOKEN_VARIABLE);
    assert_nowhere(scratch("%s", "."), token);
}

static void settings_past_a_limit_are_refused_with_little_memory(void **state)
{
    static const char *const cases[][2] = {
        {"grid: {size: 100000}", "grid.size"},
        {"dataloader: {image_size: 1000000}", "image_size"},
        {"network: {name: custom, generator: [{linear: 4000000}, {linear: 4000000}, {linear: 64}],"
         " discriminator: [{linear: 1}]}",
         "network"},
        {"a: &a [1,1,1,1,1,1,1,1,1,1]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a,*a]\n"
         "c: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c,*c]\n"
         "e: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d,*d]\nf: [*e,*e,*e,*e,*e,*e,*e,*e,*e,*e]",
         "100000"},
        {"grid: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]",
         "32"},
        {"grid: !include huge.yml", "makes a cycle"},
    };
    char data[PATH_MAX + 32];
    snprintf(data, sizeof data, "dataloader.path=%s", bar_images());
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        program master =
            start_program("master", ARGS("--config", scratch_file("huge.yml", cases[i][0]), "--set",
                                         data, "--out", scratch("huge")));
#ifndef __SANITIZE_ADDRESS__ /* whose shadow memory is larger than any cap */
        prlimit(master.pid, RLIMIT_DATA, &(struct rlimit){512 << 20, 512 << 20}, NULL);
#endif
        int status = await_exit(&master);
        check(status == 2, "status %d for %s: %s", status, cases[i][0], master.err);
        assert_contains(strstr(master.err, "error: "), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_web_page_cannot_use_a_client, end_programs),
        cmocka_unit_test_teardown(malformed_and_oversized_requests_are_refused_unread,
                                  end_programs),
        cmocka_unit_test_teardown(stalled_requests_do_not_block_a_client, end_programs),
        cmocka_unit_test_teardown(connections_that_ask_for_nothing_make_room, end_programs),
        cmocka_unit_test_teardown(the_token_is_written_nowhere, end_programs),
        cmocka_unit_test_teardown(settings_past_a_limit_are_refused_with_little_memory,
                                  end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
