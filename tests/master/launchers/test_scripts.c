/* What the launchers would run. tests/clusters runs it, on the real systems. */
#include "tests/support/programs.h"

#include "common/base/rng_keys.h"
#include "master/launchers/client_script.h"
#include "master/launchers/jobs.h"
#include "master/launchers/shell.h"

#include <sys/stat.h>

static void any_text_stays_one_word(void **state)
{
    static const char letters[] = "a '\"$`\\\n*~#;&|()<>{}!=%-\xc3\xa9";
    qd_bytes script = {0}, wanted = {0}, printed = {0};
    for (int word = 0; word < 300; word++) {
        char text[8] = "";
        qd_key key = qd_key_for(1, word, 0, QD_FOR_WEIGHTS);
        for (int i = 0; i < word % 8; i++)
            text[i] = letters[qd_draw_below(key, i, sizeof letters - 1)];
        qd_bytes_printf(&script, "printf '[%%s]' ");
        qd_shell_quote(text, &script);
        qd_bytes_printf(&script, "\n");
        qd_bytes_printf(&wanted, "[%s]", text);
    }
    assert_ok(qd_shell_run(&script, scratch("shell.log"), &printed, &err));
    assert_string_equal(printed.data, wanted.data);
    qd_bytes_printf(&script, "echo its reason >&2; exit 3");
    assert_fails(qd_shell_run(&script, scratch("shell.log"), &printed, &err), QD_FAILED,
                 "its reason");
    qd_bytes_release(&script);
    qd_bytes_release(&wanted);
    qd_bytes_release(&printed);
}

static void an_announcement_counts_once_it_is_whole(void **state)
{
    qd_address address;
    assert_true(qd_announcement_parse(&address, "Hi!\nrunning on n7\nlistening on 0.0.0.0:41\n"));
    assert_string_equal(address.text, "n7:41");
    assert_true(qd_announcement_parse(&address, "running on n7\nlistening on 10.0.0.7:41\n"));
    assert_string_equal(address.text, "10.0.0.7:41");
    assert_false(qd_announcement_parse(&address, "running on n7\nlistening on 0.0.0.0:4"));
    assert_false(qd_announcement_parse(&address, "running on n/7\nlistening on 0.0.0.0:41\n"));
    assert_false(qd_announcement_parse(&address, "listening on 0.0.0.0:41\n"));
}

static void like_states_are_counted_together(void **state)
{
    const qd_job jobs[] = {{0, "running"}, {0, "pending (Priority)"}, {0, "running"}};
    qd_bytes summary = {0};
    assert_true(qd_jobs_summarise(jobs, 3, &summary));
    assert_string_equal(summary.data, "2 running, 1 pending (Priority)");
    assert_false(qd_jobs_summarise(jobs, 3, &summary));
    qd_bytes_release(&summary);
}

static program dry_run(int status, const char *command, const char *launcher)
{
    program master = run_program(status, "master",
                                 ARGS(command, "--config", scratch_file("a.yml", launcher),
                                      "--dry-run", "--out", scratch("run")));
    assert_false(qd_is_folder(scratch("run")));
    return master;
}

#define ASKING(keys)                                                                               \
    ("launcher: {" keys ", cpus: 3, gpus: 1, memory: 4G, time: 90s, setup: [module load cuda]}")

static void resources_reach_each_system(void **state)
{
    static const char *const cases[][8] = {
        {"train", ASKING("type: slurm, partition: gpu, directives: [--qos=x]"), "--array=0-3\n",
         "--cpus-per-task=3\n#SBATCH --gres=gpu:1\n#SBATCH --mem=4096M\n",
         "--time=2\n#SBATCH --partition=gpu\n#SBATCH --qos=x\n", "\nmodule load cuda\n",
         "--device cuda --threads 3"},
        {"train", "{launcher: {type: slurm, clients: 9}, grid: {size: 2}}", "--array=0-3\n",
         "--device cpu --threads 1"},
        {"submit", ASKING("type: slurm, clients: 9"), "--ntasks=9 --cpus-per-task=3",
         "--gpus-per-task=1", "--mem-per-cpu=1366M", "scontrol requeue"},
        {"train", ASKING("type: condor"), "request_cpus = 3\nrequest_gpus = 1\n",
         "request_memory = 4096\n", "allowed_execute_duration = 90\n", "first=0 last=3"},
        {"submit", ASKING("type: condor, clients: 4"), "request_cpus = 12\nrequest_gpus = 4\n",
         "--local --device cuda --threads 3", "SECONDS + 90"},
        {"train", "launcher: {type: ssh, hosts: [a, b], clients: 4, gpus: 1}", "place=1\n",
         "--device cuda:$place", "ServerAliveInterval=30 b /bin/bash"},
        {"train",
         "launcher: {type: swarm, image: i, gpus: 1, directives: [\"node.labels.x==$a'\"]}",
         "replicas: 4", "['node.labels.x==$$a''']", "{kind: GPU, value: 1}",
         "['--device', 'cuda']"},
        {"sweep", "sweep: {seeds: 1}", "--resume \"$trial\" --local\n"},
        {"sweep", "{launcher: {type: slurm}, sweep: {seeds: 5, parallel: 2, timeout: 1m}}",
         "--array=0-4%2\n", "--kill-after=30 60 ", "--local --device cpu --threads 1"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        const char *scripts = dry_run(0, cases[i][0], cases[i][1]).out;
        for (const char *const *part = &cases[i][2]; *part; part++)
            assert_contains(scripts, *part);
    }
}

static void put_on_path(const char *name, const char *body)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, "#!/bin/sh\n%s\n", body);
    assert_int_equal(chmod(scratch_file(name, text.data), 0700), 0);
    qd_bytes_release(&text);
    qd_bytes_printf(&text, "%s:%s", scratch("."), getenv("PATH"));
    setenv("PATH", text.data, 1);
    qd_bytes_release(&text);
}

/* tests/clusters/multicluster.sh has real clusters, which take a database server. */
static void jobs_are_followed_to_the_cluster_that_took_them(void **state)
{
    put_on_path("sbatch", "echo '7;far'");
    put_on_path("squeue", "case $* in *--states=all*--clusters=far) echo 0 FAILED far ;; esac");
    put_on_path("scancel", "echo \"$@\" >\"$0.arguments\"");
    program master =
        run_master(1, "far", ARGS("--set", "launcher={type: slurm}", "--set", "grid.size=1"));
    assert_contains(master.err, "failed (far)");
    await_text(&master, scratch("scancel.arguments"), " --clusters=far\n");
}

static long submitted_megabytes(const char *out, const char *setting)
{
    qd_bytes data = {0};
    qd_bytes_printf(&data, "dataloader.path=%s", bar_images());
    const char *config = scratch_file("condor.yml", "{launcher: {type: condor}, trainer: {params: "
                                                    "{score: {features: random}}}}");
    program master = run_program(0, "master",
                                 ARGS("submit", "--config", config, "--set", data.data, "--set",
                                      setting, "--out", scratch("%s", out)));
    qd_bytes_release(&data);
    const char *file = await_text(&master, scratch("%s/logs/submit.sub", out), "request_disk = ");
    assert_contains(file, "request_memory = ");
    return strtol(strstr(file, "request_memory = ") + strlen("request_memory = "), NULL, 10);
}

static void a_submitted_job_has_room_for_the_networks_that_it_starts_from(void **state)
{
    char source[PATH_MAX];
    put_on_path("condor_submit", "echo 7.0");
    run_master(0, "wide",
               ARGS("--set", "network.width=512", "--set", "trainer.n_iterations=1", "--set",
                    "grid.size=1"));
    snprintf(source, sizeof source, "general.start_from=%s", scratch("wide"));
    assert_true(submitted_megabytes("follower", source) >
                submitted_megabytes("plain", "general.seed=1"));
}

static void cluster_tests_that_cannot_run_do_not_pass(void **state)
{
    qd_bytes script = {0}, printed = {0};
    qd_shell_assign("tests", QD_SOURCE_DIR "/tests/clusters/run.sh", &script);
    qd_bytes_printf(&script, "exec bash -c 'unshare() { false; }; export -f unshare; "
                             "\"$0\" .; echo status $?' \"$tests\"");
    assert_ok(qd_shell_run(&script, scratch("shell.log"), &printed, &err));
    assert_contains(printed.data, "status 77");
    qd_bytes_release(&script);
    qd_bytes_release(&printed);
}

static void what_cannot_work_is_refused(void **state)
{
    static const char *const cases[][3] = {
        {"train", "launcher: {type: ssh}", "launcher.hosts"},
        {"train", "launcher: {type: ssh, hosts: [a, b, c]}", "launcher.hosts gives 3 clients"},
        {"train", "launcher: {type: swarm}", "launcher.image"},
        {"train", "launcher: {type: slurm, partition: \"a\\nrm x\"}", "launcher.partition"},
        {"train", "launcher: {type: slurm, preset: long}", "launcher.presets"},
        {"submit", "launcher: {type: tmux}", "slurm or condor"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        const char *complaint = dry_run(2, cases[i][0], cases[i][1]).err;
        assert_contains(complaint, cases[i][2]);
    }
    run_program(2, "master", ARGS("sync", "--push", "--pull", "--host", "a", scratch(".")));
    run_program(2, "master", ARGS("sync", "--push", "--host", "-oBad", scratch(".")));
    run_program(2, "master", ARGS("sync", "--push", scratch(".")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_text_stays_one_word),
        cmocka_unit_test(an_announcement_counts_once_it_is_whole),
        cmocka_unit_test(like_states_are_counted_together),
        cmocka_unit_test(resources_reach_each_system),
        cmocka_unit_test(jobs_are_followed_to_the_cluster_that_took_them),
        cmocka_unit_test(a_submitted_job_has_room_for_the_networks_that_it_starts_from),
        cmocka_unit_test(cluster_tests_that_cannot_run_do_not_pass),
        cmocka_unit_test(what_cannot_work_is_refused),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
