/* Going on from a run folder: extending it, copying it, damaging it, and starting from it. */
#include "common/base/clock.h"
#include "common/formats/safetensors.h"
#include "master/rundir/backup.h"
#include "tests/support/runs.h"

#include <signal.h>
#include <unistd.h>

#define EVERY_ITERATION SET("general.checkpoint_period=1")
#define FIVE SET("trainer.n_iterations=5")
#define SCORED SET("trainer.params.score.enabled=true"), SET("master.calculate_score=true")

static void copy_folder(const char *from, const char *to)
{
    qd_listing names;
    assert_ok(qd_folder_make(scratch("%s", to), &err));
    assert_ok(qd_listing_init(&names, scratch("%s", from), &err));
    for (int i = 0; i < names.count; i++) {
        char source[512], copy[512];
        snprintf(source, sizeof source, "%s/%s", from, names.entries[i]->d_name);
        snprintf(copy, sizeof copy, "%s/%s", to, names.entries[i]->d_name);
        if (qd_is_folder(scratch("%s", source)))
            copy_folder(source, copy);
        else
            assert_ok(qd_file_copy(scratch("%s", source), scratch("%s", copy), &err));
    }
    qd_listing_release(&names);
}

/* "three" has checkpoints 2 and 3, and "five" is what it should become. */
static int make_runs(void **state)
{
    if (isolate(state))
        return 1;
    run_master(0, "three", ARGS(TINY, EVERY_ITERATION));
    run_master(0, "five", ARGS(TINY, FIVE));
    return 0;
}

static void assert_like_five(const char *out)
{
    assert_int_equal(assert_state(out, "finished"), 5);
    assert_true(same_networks(out, "five", 2));
    assert_same_history(out, "five");
}

static void a_finished_run_is_extended_on_other_clients(void **state)
{
    copy_folder("three", "longer");
    assert_false(qd_is_folder(scratch("longer/checkpoint/iteration-1")));
    assert_contains(run_resume(0, "longer", NULL).err, "has finished");
    program clients[] = {start_client(NULL), start_client(NULL), start_client(NULL)};
    program master = run_resume(0, "longer", ARGS(FIVE, SET(nodes_setting(clients, 3))));
    assert_contains(master.err, "from iteration 3");
    assert_like_five("longer");
    assert_true(same_bytes(scratch("longer/cell-0-0/generator-0-1.safetensors"),
                           scratch("five/cell-0-1/generator-0-1.safetensors")));
}

static void a_folder_that_is_put_back_goes_on_with_the_same_client(void **state)
{
    program client = start_client(NULL);
    for (int round = 0; round < 2; round++) {
        qd_sleep_ms(1100L * round); /* a resume counts deployments from the clock's second */
        assert_ok(qd_path_remove(scratch("put-back/checkpoint"), &err));
        copy_folder("three", "put-back");
        run_resume(0, "put-back", ARGS(FIVE, SET(nodes_setting(&client, 1))));
        assert_like_five("put-back");
    }
}

static void a_run_goes_on_from_a_folder_on_another_computer(void **state)
{
    run_master(0, "here",
               ARGS(TINY, SCORED, SET("trainer.params.score.features=classifier"),
                    SET("trainer.params.mixture_optimizer=es")));
    run_master(0, "stayed",
               ARGS(TINY, SCORED, SET("trainer.params.score.features=classifier"),
                    SET("trainer.params.mixture_optimizer=es"), FIVE));
    copy_folder("here", "there");
    copy_folder("bars", "moved-bars");
    setenv("QUADRILLE_CACHE", scratch("other-cache"), 1);
    char data[PATH_MAX + 32];
    snprintf(data, sizeof data, "dataloader.path=%s", scratch("moved-bars"));
    program master = run_resume(0, "there", ARGS(FIVE, SET(data)));
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    assert_true(same_networks("there", "stayed", 2));
    check(!strstr(master.err, "warning"), "%s", master.err);
    assert_false(qd_is_folder(scratch("other-cache/classifiers")));
}

static void a_change_that_cannot_apply_is_refused_by_name(void **state)
{
    static const char *const changes[] = {"network.width=9",
                                          "network.latent_size=5",
                                          "grid.size=3",
                                          "grid.topology=ring",
                                          "general.seed=2",
                                          "trainer.n_iterations=2",
                                          "trainer.params.ema_decay=0",
                                          "trainer.params.population_size=2"};
    copy_folder("three", "fixed");
    for (size_t i = 0; i < QD_COUNT(changes); i++) {
        char refusal[96];
        snprintf(refusal, sizeof refusal, "%.*s cannot", (int)strcspn(changes[i], "="), changes[i]);
        assert_contains(run_resume(2, "fixed", ARGS(SET(changes[i]))).err, refusal);
    }
    program other_data = run_resume(2, "fixed", ARGS(FIVE, SET("dataloader.channels=3")));
    assert_contains(other_data.err, "the data cannot change");
    assert_true(same_bytes(scratch("fixed/config.yml"), scratch("three/config.yml")));
    assert_true(same_bytes(scratch("fixed/scores.json"), scratch("three/scores.json")));
}

static void flip_byte(const char *path, long offset)
{
    FILE *file = fopen(path, "r+");
    check(file, "cannot open %s", path);
    fseek(file, offset, SEEK_END);
    int byte = fgetc(file);
    fseek(file, offset, SEEK_END);
    fputc(byte ^ 1, file);
    fclose(file);
}

static void a_damaged_checkpoint_gives_way_to_the_one_before(void **state)
{
    static const char *const files[] = {"state-1-0.safetensors", "generator-0-0.safetensors",
                                        "checkpoint.json", "config.yml", "SHA256SUMS"};
    for (size_t i = 0; i < QD_COUNT(files) + 1; i++) {
        assert_ok(qd_path_remove(scratch("damaged"), &err));
        copy_folder("three", "damaged");
        const char *path = scratch("damaged/checkpoint/iteration-3/%s", files[QD_MIN(i, 4)]);
        if (i == 1)
            assert_int_equal(unlink(path), 0);
        else if (i == 2 || i == 5) /* the sums lose whole lines */
            assert_int_equal(truncate(path, (off_t)strcspn(file_text(path), "\n") + 1), 0);
        else
            flip_byte(path, -20);
        program master = run_resume(0, "damaged", ARGS(FIVE));
        assert_contains(master.err, "warning: the checkpoint of iteration 3 is damaged");
        assert_contains(master.err, "from iteration 2");
        assert_like_five("damaged");
    }
    flip_byte(scratch("damaged/checkpoint/iteration-4/state-0-0.safetensors"), -1);
    flip_byte(scratch("damaged/checkpoint/iteration-5/state-0-0.safetensors"), -1);
    assert_contains(run_resume(2, "damaged", NULL).err, "no checkpoint in");
    assert_like_five("damaged");
}

/* Makes the cell's weights so large that its outputs overflow, and mends the checksum. */
static void poison(const char *checkpoint, const char *name)
{
    const char *path = scratch("%s/%s", checkpoint, name);
    qd_mapping sound;
    qd_bytes state = {0};
    qd_tensors file;
    assert_ok(qd_file_map(&sound, path, &err));
    qd_bytes_append(&state, sound.data, sound.size);
    assert_ok(qd_tensors_parse(&file, state.data, state.size, &err));
    for (size_t at = 0; at < file.size; at += sizeof(float))
        memcpy((char *)file.data + at, &(float){at % 12 ? 3e38F : -3e38F}, sizeof(float));
    qd_tensors_release(&file);
    char *sums = (char *)file_text(scratch("%s/SHA256SUMS", checkpoint));
    char *sum = strstr(sums, qd_digest_of(sound.data, sound.size).text);
    check(sum, "%s is not listed", name);
    memcpy(sum, qd_digest_of(state.data, state.size).text, 64);
    qd_mapping_release(&sound);
    assert_ok(qd_file_write(path, state.data, state.size, &err));
    assert_ok(qd_file_write(scratch("%s/SHA256SUMS", checkpoint), sums, strlen(sums), &err));
    qd_bytes_release(&state);
}

static float largest_weight(const char *path)
{
    qd_mapping contents;
    qd_tensors file;
    float largest = 0, value = 0;
    assert_ok(qd_file_map(&contents, path, &err));
    assert_ok(qd_tensors_parse(&file, contents.data, contents.size, &err));
    for (size_t at = 0; at < file.size; at += sizeof value) {
        memcpy(&value, file.data + at, sizeof value);
        largest = fabsf(value) <= largest ? largest : isnan(value) ? INFINITY : fabsf(value);
    }
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return largest;
}

static void a_network_that_gives_nan_is_replaced_from_a_neighbour(void **state)
{
    copy_folder("three", "poisoned");
    poison("poisoned/checkpoint/iteration-3", "state-0-0.safetensors");
    run_resume(0, "poisoned", ARGS(SET("trainer.n_iterations=4")));
    const char *rows = strstr(file_text(scratch("poisoned/metrics.csv")), "\n4,cell-0-0,");
    check(rows, "iteration 4 is missing");
    check(!strstr(rows + strlen("\n4,cell-0-0,"), "cell-0-0"), "it was a parent: %s", rows);
    for (int i = 0; i < 8; i++) {
        const char *path = scratch("poisoned/cell-%d-%d/%s-%d-%d.safetensors", i / 4, i / 2 % 2,
                                   i % 2 ? "generator" : "discriminator", i / 4, i / 2 % 2);
        check(largest_weight(path) < 10, "%s is poisoned", path);
    }
}

static void a_run_is_replaced_only_with_the_flag(void **state)
{
    copy_folder("five", "replaced");
    scratch_file("replaced/notes.txt", "mine");
    assert_contains(run_master(2, "replaced", ARGS(TINY)).err, "--overwrite");
    assert_like_five("replaced");
    run_master(0, "replaced", ARGS(TINY, "--overwrite"));
    assert_true(same_networks("replaced", "three", 2));
    assert_same_history("replaced", "three");
    assert_false(qd_is_folder(scratch("replaced/checkpoint/iteration-5")));
    assert_string_equal(file_text(scratch("replaced/notes.txt")), "mine");
}

static void one_command_starts_a_run_or_resumes_it(void **state)
{
    const char *const *args = ARGS("--config", scratch("five/config.yml"));
    run_resume(0, "either", args);
    assert_like_five("either");
    assert_contains(run_resume(0, "either", args).err, "has finished");
    assert_int_equal(truncate(scratch("either/cell-1-1/generator-1-1.safetensors"), 0), 0);
    assert_contains(run_resume(0, "either", args).err, "from iteration 5");
    assert_like_five("either");
}

static void a_backup_can_stand_in_for_the_run(void **state)
{
    char setting[PATH_MAX + 32];
    snprintf(setting, sizeof setting, "general.backup_dir=%s", scratch("safe"));
    program master =
        start_master("lost", ARGS(ENDLESS, SET("general.checkpoint_period=20"), SET(setting)));
    await_text(&master, scratch("safe/lost/scores.json"), "running");
    kill(master.pid, SIGKILL);
    await_exit(&master);
    assert_ok(qd_path_remove(scratch("lost"), &err));
    master = start_resume("safe/lost", NULL);
    await_message(&master, "/1000000");
    interrupt(&master, "safe/lost");
    assert_contains(master.err, "resuming");
    assert_as_if_undisturbed("safe/lost");

    /* Another run of the same name leaves that copy alone. */
    master = run_master(0, "lost", ARGS(TINY, FIVE, EVERY_ITERATION, SET(setting)));
    char copy[64];
    snprintf(copy, sizeof copy, "%.18s", strstr(master.err, "safe/lost-"));
    assert_like_five(copy);
    assert_true(qd_is_folder(scratch("%s/checkpoint/iteration-4", copy)));
    assert_false(qd_is_folder(scratch("%s/checkpoint/iteration-3", copy)));
    snprintf(setting, sizeof setting, "general.backup_dir=%s", scratch_file("a-file", "x"));
    assert_contains(run_master(2, "unsafe", ARGS(TINY, SET(setting))).err, "general.backup_dir");
}

static void a_run_folder_that_is_emptied_takes_nothing_from_the_backup(void **state)
{
    qd_run_id identity;
    copy_folder("three", "purged");
    assert_ok(qd_run_id_load(&identity, scratch("purged"), &err));
    qd_backup *backup = qd_backup_new(scratch("vault"), scratch("purged"), &identity, &err);
    assert_ok(backup && qd_backup_finish(backup, 3, &err));
    static const char *const losses[] = {"iteration-3/SHA256SUMS", "iteration-3", "iteration-2",
                                         "run.json"};
    for (size_t i = 0; i < QD_COUNT(losses); i++)
        assert_ok(qd_path_remove(scratch("purged/checkpoint/%s", losses[i]), &err) &&
                  qd_backup_finish(backup, 3, &err));
    qd_backup_free(backup);
    assert_contains(run_resume(0, "vault/purged", ARGS(FIVE)).err, "from iteration 3");
    assert_like_five("vault/purged");
}

static void the_best_mixture_so_far_outlasts_worse_ones(void **state)
{
    run_master(0, "spoilt", ARGS(TINY, SCORED, EVERY_ITERATION));
    copy_folder("spoilt/best", "best-before");
    run_resume(0, "spoilt",
               ARGS(SET("trainer.n_iterations=4"), SET("trainer.params.replacement=always"),
                    SET("trainer.params.ema_decay=0.01"),
                    SET("trainer.params.default_adam_learning_rate=5")));
    assert_true(same_bytes(scratch("spoilt/best/best.json"), scratch("best-before/best.json")));
    cJSON *best = read_json_file(scratch("spoilt/best/best.json"));
    char row[64], fid[32];
    snprintf(row, sizeof row, "\n%.0f,%s,", qd_json_number(best, "iteration"),
             qd_json_text(best, "cell"));
    snprintf(fid, sizeof fid, ",%.7g,", qd_json_number(best, "fid"));
    cJSON_Delete(best);
    const char *line = strstr(file_text(scratch("spoilt/metrics.csv")), row);
    check(line && strstr(line, fid) && strstr(line, fid) < strchr(line + 1, '\n'), "no %s in %s",
          fid, row);
}

static void a_run_starts_from_an_earlier_mixture(void **state)
{
    char setting[PATH_MAX + 32];
    copy_folder("five/cell-1-1", "heirlooms");
    scratch_file("heirlooms/mixture.yml",
                 "generator-0-1.safetensors: 0.75\ngenerator-1-1.safetensors: 0.25\n");
    snprintf(setting, sizeof setting, "general.start_from=%s", scratch("heirlooms"));
    run_master(0, "heir", ARGS(TINY, SET(setting), SET("trainer.n_iterations=0")));
    assert_true(same_bytes(scratch("heir/cell-1-0/generator-1-0.safetensors"),
                           scratch("heirlooms/generator-0-1.safetensors")));
    assert_true(same_bytes(scratch("heir/cell-1-1/discriminator-1-1.safetensors"),
                           scratch("heirlooms/discriminator-1-1.safetensors")));

    snprintf(setting, sizeof setting, "general.start_from=%s", scratch("five"));
    program clients[] = {start_client(NULL), start_client(NULL)};
    run_master(0, "heir-alone", ARGS(TINY, SET(setting)));
    run_master(0, "heir-spread", ARGS(TINY, SET(setting), SET(nodes_setting(clients, 2))));
    assert_true(same_networks("heir-alone", "heir-spread", 2));
    assert_false(same_networks("heir-alone", "three", 2));
    program misfit = run_master(2, "misfit", ARGS(TINY, SET(setting), SET("network.width=9")));
    assert_contains(strstr(misfit.err, "general.start_from"), "does not fit");
}

static void an_auto_batch_size_is_frozen(void **state)
{
    program master = run_master(0, "auto", ARGS(TINY, SET("dataloader.batch_size=auto")));
    const char *config = file_text(scratch("auto/config.yml"));
    assert_contains(master.err, "suits every client");
    assert_true(strtol(strstr(config, " batch_size: ") + strlen(" batch_size: "), NULL, 10) > 1);
    run_program(0, "master",
                ARGS("--config", scratch("auto/config.yml"), "--out", scratch("again")));
    assert_true(same_networks("auto", "again", 2));
}

static void lipizzaners_spellings_work(void **state)
{
    const char *config = scratch("five/config.yml");
    program client =
        start_program("master", ARGS("train", "--distributed", "--client", "--device", "cpu"));
    const char *address = await_text(&client, client.out_path, "\n") + strlen(QD_LISTENING_PREFIX);
    snprintf(client.address.text, sizeof client.address.text, "%.*s", (int)strcspn(address, "\n"),
             address);
    const char *nodes = nodes_setting(&client, 1);
    program master = run_program(0, "master",
                                 ARGS("train", "--distributed", "--master", "-f", config,
                                      SET(nodes), "--out", scratch("spelt")));
    assert_contains(master.err, client.address.text);
    assert_like_five("spelt");
    master = run_program(0, "master",
                         ARGS("train", "--configuration-file", config, SET(nodes), "--device",
                              "cpu", "--out", scratch("alone")));
    assert_contains(master.err, "1 local client");
    master =
        start_program("master", ARGS("train", "--distributed", "--client", "--cuda-device", "63"));
    assert_int_not_equal(await_exit(&master), 0);
    assert_contains(master.err, "cuda:63");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, end_programs)
    const struct CMUnitTest tests[] = {
        TEST(a_finished_run_is_extended_on_other_clients),
        TEST(a_folder_that_is_put_back_goes_on_with_the_same_client),
        TEST(a_run_goes_on_from_a_folder_on_another_computer),
        TEST(a_change_that_cannot_apply_is_refused_by_name),
        TEST(a_damaged_checkpoint_gives_way_to_the_one_before),
        TEST(a_network_that_gives_nan_is_replaced_from_a_neighbour),
        TEST(a_run_is_replaced_only_with_the_flag),
        TEST(one_command_starts_a_run_or_resumes_it),
        TEST(a_backup_can_stand_in_for_the_run),
        TEST(a_run_folder_that_is_emptied_takes_nothing_from_the_backup),
        TEST(the_best_mixture_so_far_outlasts_worse_ones),
        TEST(a_run_starts_from_an_earlier_mixture),
        TEST(an_auto_batch_size_is_frozen),
        TEST(lipizzaners_spellings_work),
    };
    return cmocka_run_group_tests(tests, make_runs, NULL);
}
