/* A real client, driven by hand as docs/development.md describes. */
#include "common/base/blob.h"
#include "common/base/clock.h"
#include "common/formats/dataset.h"
#include "common/formats/safetensors.h"
#include "tests/support/programs.h"

#include <openssl/evp.h>

#define RUN "0123456789abcdef0123456789abcdef"
#define OTHER_RUN "ffffffffffffffffffffffffffffffff"

/* An order for both cells of a ring, or with `alone` false for cell 0 of two clients that are in
 * fact this one. */
static const char *order_for(const program *client, const char *run, int iterations, bool alone)
{
    static char text[2048];
    qd_dataset_writer writer;
    qd_digest data;
    assert_ok(qd_dataset_begin(&writer, (qd_shape){1, 2, 2}, NULL, &err));
    for (int i = 0; i < 8; i++)
        assert_ok(qd_dataset_add(&writer, (uint8_t[4]){0}, QD_NO_LABEL, &err));
    assert_ok(qd_dataset_finish(&writer, &data, &err));
    qd_dataset_writer_release(&writer);
    snprintf(text, sizeof text,
             "{\"protocol\":1,\"run\":\"%s\",\"epoch\":1,\"data\":\"%s\",\"self\":0,"
             "\"clients\":[{\"address\":\"%s\"},{\"address\":\"%s\"}],\"owners\":[0,%d],"
             "\"config\":{\"grid.size\":\"2\",\"grid.topology\":\"ring\","
             "\"trainer.n_iterations\":\"%d\",\"trainer.params.population_size\":\"2\","
             "\"trainer.params.fitness.fitness_sample_size\":\"4\","
             "\"trainer.params.score.enabled\":\"false\"}}",
             run, data.text, client->address.text, client->address.text, !alone, iterations);
    return text;
}

static void expect(const program *client, const char *method, const char *path, const char *body,
                   int status, const char *part)
{
    qd_reply reply = request(client, method, path, NULL, body);
    for (int waits = 0; reply.status == 202 && status != 202 && waits < 10000; waits++) {
        qd_bytes_release(&reply.body);
        qd_sleep_ms(10);
        reply = request(client, method, path, NULL, body);
    }
    check(reply.status == status, "%s %s: %d %s", method, path, reply.status, reply.problem);
    assert_contains(qd_bytes_text(&reply.body), part);
    qd_bytes_release(&reply.body);
}

static void await_state(const program *client, const char *state)
{
    bool reached = false;
    repeat_until (reached) {
        cJSON *status = get_json(client, "/status");
        reached = strcmp(qd_json_text(status, "state"), state) == 0;
        check(reached || !qd_json_text(status, "error"), "%s", qd_json_text(status, "error"));
        cJSON_Delete(status);
    }
}

static void assert_base64_holds(const char *text, const char *tensor)
{
    check(text, "no payload");
    size_t length = strlen(text), padding = length - strcspn(text, "=");
    unsigned char *raw = malloc(length + 1);
    int size = EVP_DecodeBlock(raw, (const unsigned char *)text, (int)length);
    qd_tensors file;
    assert_ok(qd_tensors_parse(&file, raw, size - padding, &err));
    assert_true(qd_tensors_has(&file, tensor));
    qd_tensors_release(&file);
    free(raw);
}

static void lipizzaners_routes_show_the_networks(void **state)
{
    program client = start_client(NULL);
    expect(&client, "GET", "/status", NULL, 200, "\"busy\":false,\"finished\":false");
    expect(&client, "GET", "/parameters/generators", NULL, 404, "no experiment");
    expect(&client, "POST", "/experiments", order_for(&client, RUN, 3, true), 200, "\"busy\":true");
    await_state(&client, "finished");

    cJSON *all = get_json(&client, "/parameters/generators");
    cJSON *best = get_json(&client, "/parameters/discriminators/best?cell=1");
    assert_int_equal(cJSON_GetArraySize(all), 4);
    assert_int_equal(cJSON_GetArraySize(best), 1);
    assert_string_equal(qd_json_text(best->child, "id"), "cell-0-1/0");
    assert_near(qd_json_number(all->child, "iteration"), 3, 0);
    assert_near(qd_json_number(all->child, "learning_rate"), 0.001, 1e-5);
    assert_base64_holds(qd_json_text(all->child, "parameters"), "4.weight");
    assert_base64_holds(qd_json_text(all->child, "optimizer_state"), "exp_avg_sq.0.bias");
    cJSON *results = get_json(&client, "/experiments");
    assert_base64_holds(qd_json_text(qd_json_item(results, "discriminators"), "cell-0-1"),
                        "0.bias");
    assert_near(qd_json_number(qd_json_item(results, "weights_generators"), "cell-0-0"), 0.5, 0);
    cJSON_Delete(all);
    cJSON_Delete(best);
    cJSON_Delete(results);

    expect(&client, "GET", "/cells/0/versions/2", NULL, 200, "");
    expect(&client, "GET", "/cells/0/versions/1", NULL, 410, "no longer");
    expect(&client, "GET", "/cells/0/versions/latest?after=3", NULL, 202, "");
    expect(&client, "GET", "/cells/7/generator", NULL, 400, "no such cell");
    /* Looking on must not cost the master its records. */
    expect(&client, "GET", "/progress?after=3", NULL, 200, "\"records\":[]");
    expect(&client, "GET", "/progress?run=" RUN, NULL, 200, "[{\"iteration\":1,");
    expect(&client, "DELETE", "/experiments", NULL, 200, "\"busy\":false");
}

static void requests_are_idempotent_and_stale_ones_refused(void **state)
{
    program client = start_client(NULL);
    for (int i = 0; i < 2; i++)
        expect(&client, "POST", "/experiments", order_for(&client, RUN, 1000000, true), 200, RUN);
    await_state(&client, "running");
    expect(&client, "GET", "/cells/0/versions/999999", NULL, 202, "");
    expect(&client, "POST", "/experiments", order_for(&client, OTHER_RUN, 1, true), 409, "busy");
    expect(&client, "DELETE", "/experiments?run=" OTHER_RUN, NULL, 409, "another run");
    expect(&client, "DELETE", "/experiments?run=", NULL, 409, "another run");
    expect(&client, "GET", "/progress?run=" RUN "&epoch=2", NULL, 409, "another run");
    assert_true(is_busy(&client));
    for (int i = 0; i < 2; i++)
        expect(&client, "DELETE", "/experiments?run=" RUN "&epoch=1", NULL, 200, "idle");
    expect(&client, "POST", "/experiments", order_for(&client, RUN, 1, true), 409, "stopped");
}

/* The order, with these members in place of its deployment. */
static const char *with(const char *order, const char *members)
{
    static char text[2200];
    const char *deployment = strstr(order, "\"epoch\":1");
    snprintf(text, sizeof text, "%.*s%s%s", (int)(deployment - order), order, members,
             deployment + strlen("\"epoch\":1"));
    return text;
}

static void await_progress(const program *client, const char *path, const char *key, int value)
{
    bool reached = false;
    repeat_until (reached) {
        cJSON *progress = get_json(client, path);
        reached = qd_json_number(progress, key) == value;
        cJSON_Delete(progress);
    }
}

static void a_managed_client_goes_as_far_as_it_is_granted(void **state)
{
    program client = start_client(NULL);
    const char *order = order_for(&client, RUN, 100, true);
    expect(&client, "POST", "/experiments", with(order, "\"epoch\":1,\"managed\":true"), 200, "");
    await_state(&client, "running");
    expect(&client, "GET", "/progress?turn=9&until=50", NULL, 200, "\"begun\":0");
    await_progress(&client, "/progress?run=" RUN "&turn=2&keep=2&until=6", "iteration", 6);
    expect(&client, "GET", "/progress?run=" RUN "&turn=1&keep=9&until=9", NULL, 200,
           "\"begun\":6,\"kept\":2");
    expect(&client, "GET", "/cells/1/state?iteration=2", NULL, 200, "");
    expect(&client, "GET", "/cells/1/state?iteration=6", NULL, 410, "not kept");
    await_progress(&client, "/progress?run=" RUN "&turn=3&keep=6", "kept", 6);
    expect(&client, "GET", "/cells/1/mixture?iteration=2", NULL, 410, "not kept");
    expect(&client, "PUT", "/cells/1/state?weights=0.5,0.5", "x", 409, "from the seed");
}

static void a_later_deployment_replaces_an_earlier_one_and_shuts_it_out(void **state)
{
    static const char restoring[] = "\"epoch\":2,\"restore\":{\"iteration\":1,\"learning_rate\":1}";
    program client = start_client(NULL);
    const char *order = order_for(&client, RUN, 1000000, true);
    expect(&client, "POST", "/experiments", with(order, "\"epoch\":1,\"client\":\"" RUN "\""), 409,
           "restarted");
    expect(&client, "POST", "/experiments", order, 200, "");
    expect(&client, "GET", "/hello?run=" OTHER_RUN, NULL, 200, "\"busy\":true");
    expect(&client, "GET", "/hello?run=" RUN, NULL, 200, "\"busy\":false");
    expect(&client, "POST", "/experiments", with(order, restoring), 200, "\"epoch\":2");
    expect(&client, "POST", "/experiments", order, 409, "stopped");
    expect(&client, "GET", "/cells/0/versions/1?run=" RUN "&epoch=1", NULL, 409, "another run");
    expect(&client, "DELETE", "/experiments?run=" RUN "&epoch=1", NULL, 409, "another run");
    expect(&client, "PUT", "/cells/0/state?weights=0.5,nan", "x", 400, "sum to 1");
    expect(&client, "PUT", "/cells/0/state?weights=0.5,0.5", "no state at all", 200, "");
    await_state(&client, "failed");
    expect(&client, "GET", "/status", NULL, 200, "the state of cell-0-0");
}

static void a_client_that_cannot_prepare_says_so_when_it_is_sent_a_state(void **state)
{
    program client = start_client(NULL);
    const char *order = with(order_for(&client, RUN, 2, true),
                             "\"epoch\":1,\"restore\":{\"iteration\":1,\"learning_rate\":1}");
    assert_ok(qd_path_remove(scratch("cache/blobs"), &err));
    expect(&client, "POST", "/experiments", order, 200, "");
    await_state(&client, "failed");
    qd_reply reply = request(&client, "PUT", "/cells/0/state?weights=0.5,0.5", NULL, "x");
    assert_int_equal(reply.status, 500);
    assert_contains(reply.problem, "cannot read");
    qd_bytes_release(&reply.body);
}

static void a_restored_client_shows_no_neighbourhood_until_it_has_one(void **state)
{
    program client = start_client(NULL);
    expect(&client, "POST", "/experiments", order_for(&client, OTHER_RUN, 1, true), 200, "");
    await_state(&client, "finished");
    qd_reply saved = request(&client, NULL, "/cells/0/state", NULL, NULL);
    expect(&client, "DELETE", "/experiments", NULL, 200, "");
    expect(&client, "POST", "/experiments",
           with(order_for(&client, RUN, 2, false),
                "\"epoch\":1,\"restore\":{\"iteration\":1,\"learning_rate\":0.001}"),
           200, "");
    qd_http *http = qd_http_new(&err);
    qd_request put = {.method = "PUT",
                      .address = client.address.text,
                      .path = "/cells/0/state?weights=0.25,0.75",
                      .body = saved.body.data,
                      .body_size = saved.body.size,
                      .silence_ms = 120000};
    for (qd_reply reply = {0}; reply.status != 200; qd_bytes_release(&reply.body)) {
        assert_ok(http && qd_http_send(http, &put, &err) && qd_http_next(http, 120000, &reply));
        check(reply.status / 100 == 2, "%s", reply.problem);
    }
    qd_http_free(http);
    qd_bytes_release(&saved.body);
    expect(&client, "GET", "/cells/0/mixture", NULL, 200, "\"cell-0-1\":0.75");
    expect(&client, "GET", "/experiments", NULL, 202, "");
}

static void a_neighbour_that_cannot_be_fetched_is_a_failure_not_a_finish(void **state)
{
    program client = start_client(NULL);
    expect(&client, "POST", "/experiments", order_for(&client, RUN, 2, false), 200, "");
    await_state(&client, "failed");
    expect(&client, "GET", "/status", NULL, 200, "\"finished\":false");
    expect(&client, "GET", "/status", NULL, 200, "cannot fetch its neighbour cell-0-1");
}

static void bad_requests_get_a_reason(void **state)
{
    program client = start_client(NULL);
    char deep[2001] = "", path[96];
    memset(deep, '[', 2000);
    expect(&client, "GET", "/statusfoo", NULL, 404, "no such route");
    expect(&client, "PUT", "/status", "x", 405, "no such method");
    expect(&client, "POST", "/experiments", "{} x", 400, "not valid JSON");
    expect(&client, "POST", "/experiments", deep, 400, "nests deeper");
    expect(&client, "POST", "/experiments", "{\"protocol\":7}", 400,
           "protocol 7, and this client 2");
    expect(&client, "GET", "/blobs/passwd", NULL, 400, "SHA-256");

    qd_digest digest = qd_digest_of("contents", 8);
    snprintf(path, sizeof path, "/blobs/%s", digest.text);
    expect(&client, "PUT", path, "tampered", 400, "SHA-256");
    expect(&client, "GET", path, NULL, 200, "\"present\":false");
    expect(&client, "PUT", path, "contents", 200, "");
    expect(&client, "GET", path, NULL, 200, "\"present\":true");
    assert_ok(qd_file_write(scratch("cache/blobs/%s", digest.text), "con", 3, &err));
    expect(&client, "GET", path, NULL, 200, "\"present\":false");
    assert_false(is_busy(&client));
}

static void a_token_guards_everything_but_hello(void **state)
{
    program client = start_client(ARGS("--token-file", scratch_file("token", "sesame\r\n")));
    expect(&client, "GET", "/hello", NULL, 200, "\"auth\":true");
    expect(&client, "GET", "/status", NULL, 401, "token");
    expect(&client, "DELETE", "/experiments", NULL, 401, "token");
    static const char *const tokens[] = {"sesame", "sesam", "sesame2"};
    for (size_t i = 0; i < QD_COUNT(tokens); i++) {
        qd_reply reply = request(&client, NULL, "/status", tokens[i], NULL);
        assert_int_equal(reply.status, i ? 401 : 200);
        qd_bytes_release(&reply.body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(lipizzaners_routes_show_the_networks, end_programs),
        cmocka_unit_test_teardown(requests_are_idempotent_and_stale_ones_refused, end_programs),
        cmocka_unit_test_teardown(a_managed_client_goes_as_far_as_it_is_granted, end_programs),
        cmocka_unit_test_teardown(a_later_deployment_replaces_an_earlier_one_and_shuts_it_out,
                                  end_programs),
        cmocka_unit_test_teardown(a_client_that_cannot_prepare_says_so_when_it_is_sent_a_state,
                                  end_programs),
        cmocka_unit_test_teardown(a_restored_client_shows_no_neighbourhood_until_it_has_one,
                                  end_programs),
        cmocka_unit_test_teardown(a_neighbour_that_cannot_be_fetched_is_a_failure_not_a_finish,
                                  end_programs),
        cmocka_unit_test_teardown(bad_requests_get_a_reason, end_programs),
        cmocka_unit_test_teardown(a_token_guards_everything_but_hello, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
