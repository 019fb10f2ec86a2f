#include "master/commands/commands.h"

#include "common/base/json.h"
#include "master/commands/run_argument.h"
#include "master/rundir/lock.h"
#include "master/rundir/result.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

extern const qd_master_command qd_command_status;

typedef struct {
    char text[2048];
} printable;

/* Some of these texts come from other machines, and must not steer the terminal. */
static printable text_of(const cJSON *json, const char *key)
{
    printable p;
    snprintf(p.text, sizeof p.text, "%s", qd_json_text(json, key) ? qd_json_text(json, key) : "");
    for (char *c = p.text; *c; c++)
        *c = iscntrl((unsigned char)*c) && *c != '\n' ? '?' : *c;
    return p;
}

static void print_running(const cJSON *status)
{
    const cJSON *clients = qd_json_item(status, "clients");
    printf("state: running\nprogress: %s\n",
           status ? text_of(status, "progress").text : "preparing");
    if (qd_json_item(status, "stage"))
        printf("stage: %.0f\n", qd_json_number(status, "stage"));
    if (qd_json_item(status, "checkpoint"))
        printf("checkpoint: iteration %.0f\n", qd_json_number(status, "checkpoint"));
    if (clients)
        printf("\n%-22s %-12s %5s  %s\n", "client", "state", "cells", "device");
    for (const cJSON *client = clients ? clients->child : NULL; client; client = client->next)
        printf("%-22s %-12s %5.0f  %s\n", text_of(client, "address").text,
               text_of(client, "state").text, qd_json_number(client, "cells"),
               text_of(client, "device").text);
}

/* A master that ends in an orderly way says so in scores.json. */
static void print_ended(const char *folder, const cJSON *scores, const cJSON *status)
{
    printable state = text_of(scores, "state");
    bool killed = !*state.text || strcmp(state.text, "running") == 0;
    double saved = killed ? qd_json_number(status, "checkpoint") : NAN;
    printf("state: %s\niterations: %.0f\n", killed ? "killed" : state.text,
           fmax(fmax(saved, qd_json_number(scores, "iterations")), 0));
    if (qd_json_text(scores, "error"))
        printf("error: %s\n", text_of(scores, "error").text);
    if (strcmp(state.text, "finished") != 0)
        printf("to go on: %s --resume %s\n", program_invocation_short_name, folder);
}

static bool show_status(int argc, char **argv, qd_error *err)
{
    qd_run_argument choice;
    if (!qd_run_argument_parse(&choice, argc, argv, err))
        return false;
    const char *folder = choice.folder.text;
    if (choice.help) {
        qd_command_print_help(&qd_command_status, stdout);
        return true;
    }
    bool held = qd_run_folder_is_held(folder);
    qd_error absent;
    cJSON *status = qd_status_read(folder);
    cJSON *scores = qd_scores_read(folder, &absent);
    printf("run folder: %s\n", folder);
    if (held)
        print_running(status);
    else
        print_ended(folder, scores, status);
    cJSON_Delete(status);
    cJSON_Delete(scores);
    return true;
}

const qd_master_command qd_command_status = {
    .name = "status",
    .arguments = "[RUN_FOLDER]",
    .summary = "Shows how far a run is, and what each of its clients is doing.",
    .flags = qd_run_argument_flags,
    .run = show_status,
};
