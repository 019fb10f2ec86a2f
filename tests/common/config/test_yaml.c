/* The YAML itself: spellings, includes, aliases, syntax errors and limits. */
#include "tests/common/config/loading.h"

#include "common/config/tree.h"

#include <unistd.h>

static void spellings_of_one_config_agree(void **state)
{
    static const char *const spellings[] = {
        "grid:\n  size: 3\n  synchronous: False\n",
        "\xEF\xBB\xBFgrid:\r\n  size: 3\r\n  synchronous: false\r\n",
        "%YAML 1.1\n---\ngrid: {size: 3, synchronous: no}\n...\n",
        "---\ngrid:\n    size:\t3\t# caf\xC3\xA9\n    synchronous: OFF\n---\n",
        "{\"grid\": {\"size\": \"3\", \"synchronous\": false}}",
        "grid.size: !!int 3\ngrid: {synchronous: 'false', radius: ~, topology: }",
    };
    for (size_t i = 0; i < QD_COUNT(spellings); i++) {
        assert_ok(load(spellings[i]));
        assert_int_equal(config.grid.size, 3);
        assert_int_equal(config.grid.radius, 1);
        assert_false(config.grid.synchronous);
    }
}

static void empty_files_and_sections_are_defaults(void **state)
{
    static const char *const texts[] = {"", "# nothing\n", "---\n", "trainer:\n", "trainer: {}"};
    for (size_t i = 0; i < QD_COUNT(texts); i++) {
        assert_ok(load(texts[i]));
        assert_int_equal(config.trainer.n_iterations, QD_AUTO_COUNT);
    }
}

static void includes_are_relative_to_their_file(void **state)
{
    scratch_file("parts/general.yml", "seed: 7\nlogging: !include ../logging.yml\n");
    scratch_file("logging.yml", "log_level: DEBUG\n");
    assert_ok(load("general: !include parts/general.yml"));
    assert_int_equal(config.general.seed, 7);
    assert_int_equal(config.general.log_level, QD_LOG_DEBUG);

    scratch_file("logging.yml", "\nlog_levle: DEBUG\n");
    assert_refused(load("general: !include parts/general.yml"),
                   "logging.yml:2: general.logging.log_levle: unknown key");
}

static void faulty_includes_name_the_including_line(void **state)
{
    assert_refused(load("\ngeneral: !include absent.yml"), "a.yml:2: general: cannot read");
    assert_contains(err.message, "absent.yml: No such file");
    assert_refused(load("general: !include ."), "it is not a file");
    assert_refused(load("general: !include [a, b]"), "a.yml:1: general: !include needs one");
    assert_refused(load("general: !includ b.yml"), "unknown tag !includ; the only one is !include");
    assert_refused(load_path(scratch("absent.yml"), NULL, 0), "absent.yml: No such file");

    scratch_file("b.yml", "\n\nlogging: !include link.yml");
    assert_int_equal(symlink("a.yml", scratch("link.yml")), 0);
    assert_refused(load("general: !include b.yml"), "b.yml:3: general.logging: including");
    assert_contains(err.message, "makes a cycle");
}

static void own_keys_win_over_merged_ones(void **state)
{
    scratch_file("base.yml", "grid: {size: 5}\nmaster: {score_sample_size: 9}\n");
    assert_ok(load("master: {calculate_score: false}\n"
                   "<<: !include base.yml\n"
                   "trainer: {n_iterations: &n 4}\n"
                   "general:\n"
                   "  seed: *n\n"
                   "  distribution:\n"
                   "    client_nodes:\n"
                   "      - &a {address: one, port: 6000}\n"
                   "      - &b {address: two, <<: *a}\n"
                   "      - <<: [*b, *a]\n"));
    assert_int_equal(config.grid.size, 5);
    assert_int_equal(config.master.score_sample_size, 0);
    assert_int_equal(config.general.seed, 4);
    assert_int_equal(config.distribution.client_node_count, 3);
    for (int i = 1; i < 3; i++) {
        assert_string_equal(config.distribution.client_nodes[i].address, "two");
        assert_int_equal(config.distribution.client_nodes[i].first_port, 6000);
    }
}

static void repeated_keys_name_both_lines(void **state)
{
    static const char *const texts[] = {"grid:\n  size: 2\n  size: 3\n",
                                        "grid:\n  size: 2\ngrid.size: 3\n"};
    for (size_t i = 0; i < QD_COUNT(texts); i++) {
        assert_refused(load(texts[i]), "a.yml:3: grid.size: the key is given twice");
        assert_contains(err.message, "a.yml:2");
    }
}

static void broken_yaml_names_its_line_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"grid:\n\tsize: 3\n", "a.yml:2: YAML allows no tab here"},
        {"grid:\n  size: 3\n\tradius: 1\n", "a.yml:3: YAML allows no tab here"},
        {"grid:\n  size: 3\n# caf\xE9 au lait\n", "a.yml:3: not UTF-8"},
        {"grid:\xC2\xA0\n  size: 3\n", "a.yml:1: a no-break space"},
        {"grid:\n\xC2\xA0\xC2\xA0size: 3\n", "a.yml:2: a no-break space"},
        {"grid\n  size: 3\n", "a.yml:2: not valid YAML: mapping values"},
        {"```yaml\ngrid: {}\n```\n", "at: ```yaml"},
        {"grid: {size: 3\nmaster: {}\n", "flow mapping from line 1"},
        {"grid: {}\n---\nmaster: {}\n", "a.yml:2: a second YAML document"},
        {"grid: *nowhere\n", "a.yml:1: grid: the alias *nowhere"},
        {"grid: &self {size: *self}\n", "a.yml:1: grid.size: the alias *self"},
        {"grid: {<<: 3}\n", "a.yml:1: grid: << takes a mapping"},
        {"grid: {<<: {}, <<: {}}\n", "<< is given twice"},
        {"[a, b]: 3\n", "a.yml:1: a key must be a plain name"},
        {"dataloader: {path: \"a\\0b\"}\n", "dataloader.path: the text holds a NUL"},
        {"- grid\n", "a.yml:1: expected a section"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_refused(load(cases[i][0]), cases[i][1]);
}

/* Loads `count` copies of the line, each given its own number and the one before. */
static bool load_repeated(const char *head, const char *line, int count)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, "%s", head);
    for (int i = 1; i <= count; i++)
        qd_bytes_printf(&text, line, i, i - 1, i - 1);
    bool ok = load(qd_bytes_text(&text));
    qd_bytes_release(&text);
    return ok;
}

static void size_nesting_and_aliases_are_bounded(void **state)
{
    assert_ok(load_repeated("", "#%14d\n", QD_MAX_YAML_BYTES / 16));
    assert_refused(load_repeated("\n", "#%14d\n", QD_MAX_YAML_BYTES / 16), "is too large");
    assert_refused(load_repeated("grid: ", "[", 100000), "nested more than 32 deep");
    assert_refused(load_repeated("- &a0 x\n", "- &a%d [*a%d, *a%d]\n", 60), "more than 100000");
    assert_refused(load_repeated("", "key%d: 1\n", 257), "more than 256 keys");
    assert_refused(load_repeated("", "- &a%d x\n", 257), "more than 256 anchors");
}

static void write_chain(const char *format, const char *last)
{
    for (int level = 1; level <= QD_MAX_INCLUDE_DEPTH; level++) {
        qd_bytes text = {0};
        for (int copy = 0; copy < (*format == '-' ? 20 : 1); copy++)
            qd_bytes_printf(&text, level < QD_MAX_INCLUDE_DEPTH ? format : last, level + 1);
        assert_ok(qd_file_write(scratch("%d.yml", level), text.data, text.size, &err));
        qd_bytes_release(&text);
    }
}

static void includes_are_bounded(void **state)
{
    write_chain("!include %d.yml", "grid: {size: %d}");
    assert_ok(load("!include 1.yml"));
    assert_int_equal(config.grid.size, QD_MAX_INCLUDE_DEPTH + 1);
    scratch_file("0.yml", "!include 1.yml");
    assert_refused(load("!include 0.yml"), "includes are nested more than 8 deep");
    write_chain("- !include %d.yml\n", "- %d\n");
    assert_refused(load("!include 1.yml"), "more than 100000 values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_config_agree),
        cmocka_unit_test(empty_files_and_sections_are_defaults),
        cmocka_unit_test(includes_are_relative_to_their_file),
        cmocka_unit_test(faulty_includes_name_the_including_line),
        cmocka_unit_test(own_keys_win_over_merged_ones),
        cmocka_unit_test(repeated_keys_name_both_lines),
        cmocka_unit_test(broken_yaml_names_its_line_and_cause),
        cmocka_unit_test(size_nesting_and_aliases_are_bounded),
        cmocka_unit_test(includes_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
