/* docs/config.md, from the table of settings. */
#include "common/config/config.h"

#include "common/config/keys.h"
#include "common/config/short_names.h"
#include "common/config/value.h"

#include <math.h>
#include <string.h>

static const char introduction[] =
    "# Config reference\n"
    "\n"
    "<!-- Generated: edit common/config/rows/ or markdown.c, then run\n"
    "     build/bin/master --config-reference > docs/config.md -->\n"
    "\n"
    "A config is one YAML document in Lipizzaner's layout. Every key is optional.\n"
    "\n"
    "- `master --config FILE --check` prints the config with every default filled in.\n"
    "- `--set KEY=VALUE` takes a dotted key and a YAML value, and wins over the file and over\n"
    "  earlier `--set`s. A mapping changes only the keys that it names; a list is replaced whole.\n"
    "- An empty value, `~` or `null` is the default, for one key or for a whole section.\n"
    "- `!include` is relative to the including file. Other paths are relative to the working\n"
    "  directory, and a leading `~/` is the home folder.\n"
    "- Anchors, aliases and `<<` work within a file; `<<: !include base.yml` works too. As always "
    "in\n"
    "  YAML, a key beside `<<` replaces the merged key whole, even if it is a section.\n"
    "- Flags may be written `true`, `True`, `yes` or `on`, and numbers `1e-4` or `10_000`. Named\n"
    "  values ignore case; keys do not.\n"
    "- A mistake, such as an unknown or repeated key, gives exit status 2 and\n"
    "  `FILE:LINE: dotted.key: what is wrong`.\n"
    "\n"
    "Of two defaults, the second applies to every trainer but `quadrille`. Some trainers have\n"
    "[further defaults](#defaults-of-single-trainers), and so do [tables and "
    "pictures](#defaults-for-tables-and-pictures).\n"
    "A range such as 1–64 is of whole numbers, and one such as 0.0–1.0 of any.\n";

#define SHORT_ROW(name, flag, value, key, help) "| `" name "` | `--" flag "` | `" key "` |\n"
static const char short_names[] =
    "\n## Short names\n\n"
    "These work at the top of a config, after `--set`, and as flags of `master train`.\n\n"
    "| Name | Flag | Stands for |\n|---|---|---|\n" QD_EACH_SHORT_NAME(SHORT_ROW);

static void write_default(const qd_setting *row, qd_bytes *out)
{
    if (row->fallback)
        qd_bytes_printf(out, "`%s`", row->fallback);
    else
        qd_bytes_printf(out, "none");
    if (row->lipizzaner_fallback)
        qd_bytes_printf(out, " / `%s`", row->lipizzaner_fallback);
}

/* A bar would end the table's cell, and a tab or a space would not show. */
static const char *in_a_table(const char *alias)
{
    static const char *const spellings[][2] = {{"|", "\\|"}, {"\t", "\"\\t\""}, {" ", "\" \""}};
    for (size_t i = 0; i < QD_COUNT(spellings); i++)
        if (strcmp(alias, spellings[i][0]) == 0)
            return spellings[i][1];
    return alias;
}

static const char *point_after(double number)
{
    return number == floor(number) ? ".0" : "";
}

static void write_values(const qd_setting *row, qd_bytes *out)
{
    bool whole = row->type == QD_TYPE_INTEGER || row->type == QD_TYPE_INTEGER_OR_AUTO;
    if (row->role == QD_FIXED)
        qd_bytes_printf(out, "%s", row->fallback);
    else if (whole && isfinite(row->max))
        qd_bytes_printf(out, "%s%.0f–%.0f", row->type == QD_TYPE_INTEGER ? "" : "auto, ", row->min,
                        row->max);
    else if (row->type == QD_TYPE_REAL && isfinite(row->max))
        qd_bytes_printf(out, "%g%s–%.15g%s", row->min, point_after(row->min), row->max,
                        point_after(row->max));
    else
        qd_bytes_printf(out, "%s", qd_value_describe(row).text);
    for (const qd_choice *choice = row->choices; choice && choice->name; choice++) {
        const char *usual = qd_choice_name(row->choices, choice->value);
        if (usual != choice->name)
            qd_bytes_printf(out, "; `%s` is %s", in_a_table(choice->name), usual);
    }
}

static void write_settings(qd_bytes *out)
{
    const char *previous = NULL;
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++) {
        if (!qd_setting_has_effect(row))
            continue;
        const char *leaf = qd_key_leaf(row->key);
        int prefix = (int)(leaf - row->key);
        if (!previous || qd_key_leaf(previous) - previous != prefix ||
            strncmp(previous, row->key, prefix) != 0)
            qd_bytes_printf(out,
                            "\n## %.*s%s\n\n"
                            "| Key | Default | Values | Meaning |\n|---|---|---|---|\n",
                            prefix ? prefix - 1 : 0, row->key, prefix ? "" : "Top level");
        previous = row->key;
        qd_bytes_printf(out, "| `%s` | ", leaf);
        write_default(row, out);
        qd_bytes_printf(out, " | ");
        write_values(row, out);
        qd_bytes_printf(out, " | %s |\n", row->help);
    }
}

static void write_trainer_defaults(qd_bytes *out)
{
    qd_bytes_printf(
        out, "\n## Defaults of single trainers\n\n| Key | Default | Trainers |\n|---|---|---|\n");
    for (const qd_trainer_default *row = qd_trainer_defaults; row->key; row++) {
        qd_bytes_printf(out, "| `%s` | `%s` |", row->key, row->value);
        for (unsigned trainer = 0; row->trainers >> trainer; trainer++)
            if (row->trainers >> trainer & 1)
                qd_bytes_printf(out, " `%s`", qd_trainer_name_text(trainer));
        qd_bytes_printf(out, " |\n");
    }
}

static void write_recipe_defaults(qd_bytes *out)
{
    qd_bytes_printf(
        out, "\n## Defaults for tables and pictures\n\n"
             "The trainer `quadrille` takes these for a table with `one_hot` scaling, and for the "
             "network `residual`, which [adjusts "
             "some](pictures.md#defaults-that-follow-from-the-pictures) to the data. "
             "`--check` reads no data, so it leaves such a key empty.\n\n"
             "| Key | Tables | Pictures |\n|---|---|---|\n");
    for (const qd_recipe_default *row = qd_recipe_defaults; row->key; row++) {
        qd_bytes_printf(out, "| `%s` |", row->key);
        for (int recipe = 0; recipe < QD_PLAIN_RECIPE; recipe++)
            qd_bytes_printf(out, " `%s` |",
                            row->values[recipe] ? row->values[recipe]
                                                : qd_key_find(row->key)->fallback);
        qd_bytes_printf(out, "\n");
    }
}

static void write_keys_without_effect(qd_bytes *out)
{
    qd_bytes_printf(out, "\n## Keys without effect\n\n"
                         "These keys of Lipizzaner's are accepted. Where one is switched on, the "
                         "master logs what happens instead.\n\n"
                         "| Key | Silent at | What happens instead |\n|---|---|---|\n");
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++)
        if (row->role == QD_NO_EFFECT)
            qd_bytes_printf(out, "| `%s` | %s | %s |\n", row->key,
                            row->fallback ? row->fallback : "empty", row->help);
}

static void write_limits(qd_bytes *out)
{
    static const struct {
        const char *what;
        int most;
    } limits[] = {
        {"Bytes in a config and its includes", QD_MAX_YAML_BYTES},
        {"Values, with aliases and includes expanded", QD_MAX_YAML_VALUES},
        {"Levels of nesting", QD_MAX_YAML_NESTING},
        {"Levels of `!include`", QD_MAX_INCLUDE_DEPTH},
        {"Keys in a mapping, and anchors in a file", QD_MAX_YAML_NAMES},
        {"Clients in `client_nodes`, and ports in a range", QD_MAX_CELLS},
        {"Cells along a side of the torus", QD_MAX_GRID_SIDE},
    };
    qd_bytes_printf(out, "\n## Limits\n\n| What | At most |\n|---|---|\n");
    for (size_t i = 0; i < QD_COUNT(limits); i++)
        qd_bytes_printf(out, "| %s | %d |\n", limits[i].what, limits[i].most);
}

void qd_config_write_reference(qd_bytes *out)
{
    qd_bytes_printf(out, "%s%s", introduction, short_names);
    write_settings(out);
    write_trainer_defaults(out);
    write_recipe_defaults(out);
    write_keys_without_effect(out);
    write_limits(out);
}
