/* Reading the figures in a report's page. */
#pragma once

#include "tests/support/runs.h"

#define QUICK SET("network.width=16"), SET("trainer.params.score.features=raw")

/* The caller deletes them. */
static inline cJSON *figures_of(const char *page)
{
    const char *start = strstr(file_text(page), "id=\"figures\">");
    check(start, "%s has no figures", page);
    start = strchr(start, '>') + 1;
    cJSON *json = qd_json_parse(start, strcspn(start, "<"), &err);
    assert_ok(json);
    return json;
}

static inline const cJSON *drawn(const cJSON *figures, const char *name)
{
    return qd_json_item(qd_json_item(figures, "drawn"), name);
}
