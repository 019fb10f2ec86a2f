/* Subnets, judging replies, merging aliases and the advice, which touch no network. */
#include "tests/support/check.h"

#include "master/clients/diagnostics.h"

#define ID "0123456789abcdef0123456789abcdef"
#define HELLO "{\"product\":\"quadrille\",\"protocol\":2,\"id\":\"" ID "\""

static qd_probe_results results;
static qd_bytes lines;

static int start_afresh(void **state)
{
    qd_probe_results_release(&results);
    qd_bytes_release(&lines);
    return 0;
}

static qd_probe_result *see(const char *host, int port, qd_probe_status seen, const char *id)
{
    qd_probe_result result = qd_probe_result_at(host, port);
    result.seen = seen;
    snprintf(result.id, sizeof result.id, "%s", id);
    assert_ok(qd_probe_results_add(&results, &result, &err));
    return &results.at[results.count - 1];
}

static void subnets_give_their_hosts(void **state)
{
    static const struct {
        const char *text, *normal, *first;
        int64_t count;
    } cases[] = {
        {"10.0.1.77/24", "10.0.1.0/24", "10.0.1.1", 254},
        {"10.0.1.5/30", "10.0.1.4/30", "10.0.1.5", 2},
        {"10.0.1.5/31", "10.0.1.4/31", "10.0.1.4", 2},
        {"255.255.255.255", "255.255.255.255/32", "255.255.255.255", 1},
        {"9.9.9.9/0", "0.0.0.0/0", "0.0.0.1", 4294967294},
    };
    qd_subnet subnet;
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        assert_ok(qd_subnet_parse(&subnet, cases[i].text));
        assert_string_equal(qd_subnet_format(subnet).text, cases[i].normal);
        assert_string_equal(qd_ip_format(qd_subnet_first_host(subnet)).text, cases[i].first);
        assert_int_equal(qd_subnet_host_count(subnet), cases[i].count);
    }
    static const char *const bad[] = {
        "", "/24", "10.0.0.0/", "10.0.0.0/33", "10.0.0/24", "::1/64", "10.0.0.0.0.0.0.0.0.0.0/8"};
    for (size_t i = 0; i < QD_COUNT(bad); i++)
        assert_false(qd_subnet_parse(&subnet, bad[i]));
}

static qd_probe_result judge(const char *body, const qd_token *token, const char *nonce)
{
    qd_reply reply = {.status = 200};
    qd_bytes_printf(&reply.body, "%s", body);
    qd_probe_result result = qd_probe_result_at("host", 5000);
    qd_probe_result_read(&result, &reply, &(qd_probe_options){*token}, nonce);
    qd_bytes_release(&reply.body);
    return result;
}

static void replies_are_judged(void **state)
{
    static const struct {
        const char *body;
        qd_probe_status seen;
    } cases[] = {
        {HELLO "}", QD_PROBED_FREE},
        {HELLO ",\"busy\":true}", QD_PROBED_BUSY},
        {HELLO ",\"auth\":true}", QD_PROBED_WRONG_TOKEN},
        {HELLO ",\"auth\":true,\"proof\":\"\"}", QD_PROBED_WRONG_TOKEN},
        {"{\"product\":\"quadrille\",\"protocol\":1}", QD_PROBED_WRONG_PROTOCOL},
        {"{\"product\":\"quadrille\",\"protocol\":2,\"id\":\"short\"}", QD_PROBED_FOREIGN},
        {"{\"product\":\"quadrille\",\"protocol\":\"1\"}", QD_PROBED_FOREIGN},
        {"{\"busy\":false,\"finished\":false}", QD_PROBED_FOREIGN},
        {"<html>", QD_PROBED_FOREIGN},
        {"", QD_PROBED_FOREIGN},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        qd_probe_result result = judge(cases[i].body, &(qd_token){"secret"}, "n");
        check(result.seen == cases[i].seen, "%s is of kind %d", cases[i].body, result.seen);
        assert_false(result.wants_token);
    }
}

static void a_proof_holds_for_one_token_and_nonce(void **state)
{
    const qd_token token = {"secret"};
    char body[256];
    snprintf(body, sizeof body, HELLO ",\"auth\":true,\"proof\":\"%s\"}",
             qd_token_proof(&token, "first", ID).text);
    assert_true(judge(body, &token, "first").wants_token);
    assert_int_equal(judge(body, &token, "second").seen, QD_PROBED_WRONG_TOKEN);
    assert_int_equal(judge(body, &(qd_token){"other"}, "first").seen, QD_PROBED_WRONG_TOKEN);
    assert_int_equal(judge(body, &(qd_token){""}, "first").seen, QD_PROBED_NEEDS_TOKEN);
}

static void the_network_with_most_clients_wins(void **state)
{
    see("10.1.0.2", 5000, QD_PROBED_FREE, "a");
    see("10.1.0.3", 5000, QD_PROBED_FREE, "a");
    see("10.1.0.4", 5000, QD_PROBED_FREE, "a");
    see("10.2.0.2", 5000, QD_PROBED_FREE, "a");
    assert_ok(qd_probe_results_merge_aliases(&results, NULL, 0, &err));
    assert_int_equal(results.at[0].seen, QD_PROBED_FREE);
    assert_string_equal(results.at[3].detail, "10.1.0.2:5000");

    see("10.2.7.2", 5000, QD_PROBED_BUSY, "b");
    qd_subnet overlay;
    assert_ok(qd_subnet_parse(&overlay, "10.2.0.0/16"));
    assert_ok(qd_probe_results_merge_aliases(&results, &overlay, 1, &err));
    assert_int_equal(qd_probe_results_count(&results, QD_PROBED_ALIAS), 3);
    assert_int_equal(results.at[3].seen, QD_PROBED_FREE);
    assert_string_equal(results.at[0].detail, "10.2.0.2:5000");
}

static void ties_fall_the_same_way_for_all_and_not_to_loopback(void **state)
{
    see("127.0.0.1", 5000, QD_PROBED_FREE, "a");
    see("127.0.0.1", 5001, QD_PROBED_FREE, "b");
    see("192.168.1.5", 5000, QD_PROBED_FREE, "a");
    see("192.168.2.5", 5001, QD_PROBED_FREE, "b");
    see("192.168.2.5", 5000, QD_PROBED_FREE, "a");
    see("192.168.1.5", 5001, QD_PROBED_FREE, "b");
    see("192.168.1.5", 5002, QD_PROBED_UNREACHABLE, "");
    see("192.168.1.5", 5003, QD_PROBED_UNREACHABLE, "");
    assert_ok(qd_probe_results_merge_aliases(&results, NULL, 0, &err));
    assert_string_equal(qd_tally_of(&results).text, "2 free, 2 unreachable, 4 reached twice");
    assert_int_equal(results.at[2].seen, QD_PROBED_FREE);
    assert_int_equal(results.at[5].seen, QD_PROBED_FREE);
}

static void ports_with_the_same_trouble_share_a_line(void **state)
{
    for (int port = 5000; port < 5300; port++)
        see("a", port, port == 5100 ? QD_PROBED_FREE : QD_PROBED_UNREACHABLE, "");
    see("b", 5300, QD_PROBED_UNREACHABLE, "");
    see("b", 5301, QD_PROBED_BUSY, "");
    see("b", 5302, QD_PROBED_BUSY, "")->wants_token = true;
    see("b", 5303, QD_PROBED_BUSY, "")->wants_token = true;
    see("b", 5304, QD_PROBED_ALIAS, "");
    qd_advise_on_clients(&results, false, &lines);
    const char *text = qd_bytes_text(&lines);
    assert_contains(text, "a:5000-5099: unreachable");
    assert_contains(text, "\na:5101-5299: unreachable");
    assert_contains(text, "\nb:5300: unreachable");
    assert_contains(text, "curl -X DELETE http://b:5301/experiments\n");
    assert_contains(text, "Bearer $QUADRILLE_TOKEN\" 'http://b:[5302-5303]/experiments'\n");
    int count = 0;
    for (; *text; text++)
        count += *text == '\n';
    assert_int_equal(count, 5);
}

static void only_members_must_reach_each_other(void **state)
{
    see("localhost", 5000, QD_PROBED_FREE, "a");
    see("10.0.0.1", 5000, QD_PROBED_BUSY, "b");
    see("127.0.0.2", 5000, QD_PROBED_FREE, "c");
    see("node", 5000, QD_PROBED_FREE, "d")->wants_token = true;
    qd_advise_on_members(&results, 2, &lines);
    assert_string_equal(qd_bytes_text(&lines), "");
    qd_advise_on_members(&results, 3, &lines);
    assert_contains(qd_bytes_text(&lines), "is a loopback address and node:5000 is not");
    assert_contains(qd_bytes_text(&lines), "cannot fetch from node:5000");
}

#define survey_test(test) cmocka_unit_test_setup(test, start_afresh)

int main(void)
{
    const struct CMUnitTest tests[] = {
        survey_test(subnets_give_their_hosts),
        survey_test(replies_are_judged),
        survey_test(a_proof_holds_for_one_token_and_nonce),
        survey_test(the_network_with_most_clients_wins),
        survey_test(ties_fall_the_same_way_for_all_and_not_to_loopback),
        survey_test(ports_with_the_same_trouble_share_a_line),
        survey_test(only_members_must_reach_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
