/* Tiny runs that are disturbed, and comparing them with undisturbed ones. */
#pragma once

#include "tests/support/programs.h"

#define SET(setting) "--set", (setting)
#define MASTER_NODE "general.distribution.master_node."

/* Arguments for start_master: a 2x2 grid whose iterations take about a millisecond. */
#define TINY                                                                                       \
    SET("network.width=8"), SET("network.latent_size=4"), SET("grid.size=2"),                      \
        SET("trainer.params.lr_schedule=constant"), SET("trainer.params.score.features=raw"),      \
        SET("trainer.params.score.enabled=false"), SET("master.calculate_score=false"),            \
        SET("report.enabled=false"), SET("general.logging.log_level=DEBUG")
#define ENDLESS TINY, SET("trainer.n_iterations=1000000")

/* "KEY=NUMBER", until exit. */
const char *number_setting(const char *key, int number);

program start_resume(const char *out, const char *const *args);
program run_resume(int expected_status, const char *out, const char *const *args);

/* Checks the state in scores.json, and returns its iterations. */
int assert_state(const char *out, const char *state);
/* Until an ENDLESS run has done another iteration. */
void await_progress(const program *master, const char *out);
/* Ends the master as Ctrl-C does, and returns the iteration of its checkpoint. */
int interrupt(program *master, const char *out);

/* Every row of metrics.csv is the other's, but for its time and scores. */
void assert_same_history(const char *out, const char *other_out);
/* Resumes a TINY run for one more iteration on local clients, and compares its networks and
 * history with those of one that was never disturbed. */
void assert_as_if_undisturbed(const char *out);

/* As `cp -a`, within the scratch folder. */
void copy_tree(const char *from, const char *to);

void await_free(const program *client);
