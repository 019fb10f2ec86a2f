#include "master/data/table/identifiers.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "master/data/table/csv_field.h"
#include "master/data/table/identifier_rules.h"
#include "master/data/table/trained_columns.h"

#include <ctype.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <string.h>

enum { SHORTEST_TELLING_NUMBER = 9, SEVERAL = 5 };

typedef struct {
    regex_t name, values, unless;
} compiled_rule;

/* Made once, and kept until the program ends. */
static struct {
    compiled_rule rules[QD_MAX_IDENTIFIER_RULES];
    regex_t things, flags, species, count_names, counts;
    bool failed;
} compiled;

static void compile(regex_t *regex, const char *text, bool cased)
{
    compiled.failed |=
        text && regcomp(regex, text, REG_EXTENDED | REG_NOSUB | (cased ? 0 : REG_ICASE));
}

static void compile_all(void)
{
    for (int i = 0; qd_identifier_rules[i].kind; i++) {
        const qd_identifier_rule *rule = &qd_identifier_rules[i];
        compile(&compiled.rules[i].name, rule->name, true);
        compile(&compiled.rules[i].values, rule->values, rule->cased);
        compile(&compiled.rules[i].unless, rule->unless, false);
    }
    compile(&compiled.things, qd_names_of_things, true);
    compile(&compiled.flags, qd_flag_values, false);
    compile(&compiled.species, qd_species_values, true);
    compile(&compiled.count_names, qd_names_of_counts, true);
    compile(&compiled.counts, qd_count_values, true);
}

static bool rules_are_ready(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_all);
    return !compiled.failed;
}

static bool matches(const regex_t *regex, const char *text)
{
    return regexec(regex, text, 0, NULL, 0) == 0;
}

typedef struct {
    char text[4 * sizeof((qd_field *)0)->name];
} words;

/* As at the I of userId and the N of IDNumber, but not at the D of userIDs. */
static bool starts_word(const unsigned char *letter)
{
    return isupper(*letter) && (islower(letter[-1]) || (islower(letter[1]) && letter[1] != 's'));
}

/* "Customer_ID2 (old)" gives "customer id", and "Order #" gives "order no". */
static words words_of(const char *name)
{
    words found = {""};
    char *end = found.text;
    bool within = false;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if ((*c == '(' || *c == '[') && end > found.text)
            break;
        bool letter = isalpha(*c) || *c > SCHAR_MAX;
        if ((*c == '#' || (letter && (!within || starts_word(c)))) && end > found.text)
            *end++ = ' ';
        if (*c == '#')
            end = stpcpy(end, "no");
        else if (letter)
            *end++ = (char)tolower(*c);
        within = letter;
    }
    return found;
}

static bool value_fits(int rule, const char *value)
{
    return matches(&compiled.rules[rule].values, value) &&
           !(qd_identifier_rules[rule].unless && matches(&compiled.rules[rule].unless, value));
}

/* Stray texts do not speak for a column of numbers: they stop the run, and so are not stored. */
static bool values_fit(int index, const qd_column_profile *profile)
{
    const qd_identifier_rule *rule = &qd_identifier_rules[index];
    const qd_categories *values = &profile->values;
    bool numbers_only =
        profile->numbers > profile->texts.count && (!rule->name || rule->kind->prose);
    int needed = QD_MAX((int)ceil(rule->share * values->count), 1);
    for (int i = 0; needed && needed <= values->count - i; i++) {
        const char *value = qd_categories_name(values, i);
        needed -= (!numbers_only || qd_field_is_number(value)) && value_fits(index, value);
    }
    return !needed;
}

static bool all_match(const regex_t *regex, const qd_categories *values)
{
    for (int i = 0; i < values->count; i++)
        if (!matches(regex, qd_categories_name(values, i)))
            return false;
    return true;
}

static bool is_harmless(const char *heading, const qd_column_profile *profile)
{
    return all_match(&compiled.flags, &profile->values) ||
           all_match(&compiled.species, &profile->values) ||
           (profile->repeats && matches(&compiled.count_names, heading) &&
            all_match(&compiled.counts, &profile->values));
}

static bool has_spread(const qd_column_profile *profile, qd_value_spread spread)
{
    size_t texts = profile->texts.count;
    bool varied = qd_categories_too_varied(&profile->values, texts + profile->numbers);
    if (spread == QD_SPREAD_SEVERAL)
        return profile->values.count >= SEVERAL;
    if (spread == QD_SPREAD_MANY)
        return varied || profile->values.count >= QD_KEPT_NUMBERS;
    if (spread == QD_SPREAD_VARIED)
        return varied && texts >= profile->numbers;
    return spread == QD_SPREAD_ANY || qd_column_profile_counts_rows(profile);
}

/* NULL if none fits. `name` is NULL in a table without a header. Rules that ask for a spread
 * beyond `known` are passed over. */
static const qd_identifier_rule *fitting_rule(const char *name, const qd_column_profile *profile,
                                              qd_value_spread known)
{
    /* Short numbers tell nothing by their form, and a table may have thousands of such columns. */
    bool telling = profile->texts.count;
    for (int i = 0; i < profile->values.count; i++) {
        const char *value = qd_categories_name(&profile->values, i);
        telling |= strlen(value) >= SHORTEST_TELLING_NUMBER && !strpbrk(value, ".,");
    }
    telling &= !profile->dates.dates || profile->dates.others;
    words heading = words_of(name ? name : "");
    if (is_harmless(heading.text, profile))
        return NULL;
    bool thing = matches(&compiled.things, heading.text);
    for (int i = 0; qd_identifier_rules[i].kind; i++) {
        const qd_identifier_rule *rule = &qd_identifier_rules[i];
        if (!(thing && rule->of_people) && rule->spread <= known &&
            has_spread(profile, rule->spread) &&
            (rule->name ? name && matches(&compiled.rules[i].name, heading.text) : telling) &&
            (!rule->values || values_fit(i, profile)))
            return rule;
    }
    return NULL;
}

bool qd_field_identifies(const char *text)
{
    if (strlen(text) >= sizeof((qd_field *)0)->name)
        return true; /* free text, as no column has so long a name */
    for (int i = 0; rules_are_ready() && qd_identifier_rules[i].kind; i++) {
        const qd_identifier_rule *rule = &qd_identifier_rules[i];
        /* A profile's questions are sentences, and yet names of columns. */
        if (!rule->name && rule->spread == QD_SPREAD_ANY && !rule->kind->prose &&
            value_fits(i, text))
            return true;
    }
    return false;
}

#define LEARNT_WARNING                                                                             \
    "these networks have learnt columns that seem to identify people, so their files and samples " \
    "hold real values of %s. A new run would keep them out"

/* Lists for the warnings. */
typedef struct {
    qd_bytes kept_out, learnt;
    qd_bytes example; /* of a setting that learns one of `kept_out` */
} findings;

static void list_column(qd_bytes *list, const char *name, const qd_identifier_rule *rule)
{
    qd_bytes_printf(list, "%s\"%s\" (%s, by its %s)", list->size ? ", " : "", name,
                    rule->kind->contents, rule->name ? "name" : "values");
}

static void classify(qd_field *field, const qd_column_profile *profile, bool named,
                     const qd_reader *reader, findings *found)
{
    bool declared = field->type == QD_COLUMN_IDENTIFIER;
    const qd_identifier_rule *rule =
        fitting_rule(named ? field->name : NULL, profile, QD_SPREAD_COUNTING);
    const char *pattern =
        qd_json_text(qd_trained_entry(reader, "identifiers", field->name), "pattern");
    if (!declared && !pattern && !rule)
        return;
    if (!declared && !pattern && qd_trained_entry(reader, "columns", field->name)) {
        list_column(&found->learnt, field->name, rule);
        return;
    }
    if (!declared && rule) {
        list_column(&found->kept_out, field->name, rule);
        if (!found->example.size && profile->values.count <= QD_MOST_CATEGORIES)
            qd_bytes_printf(
                &found->example,
                ". To learn one, give it a type: set dataloader.columns to {\"%s\": %s}",
                field->name, profile->texts.count || profile->codes.count ? "category" : "integer");
    }
    const qd_identifier_kind *kind = rule ? rule->kind : &qd_identifier_ids;
    field->type = QD_COLUMN_IDENTIFIER;
    bool numerals = profile->numbers > profile->texts.count;
    field->pattern = pattern ? pattern : (numerals ? kind->numeral : kind->text);
}

bool qd_identifiers_find(qd_rows *rows, const qd_column_profile *profiles, qd_reader *reader,
                         qd_error *err)
{
    if (!rules_are_ready())
        return qd_fail(err, "out of memory");
    findings found = {0};
    bool ok = true;
    for (int i = 0; ok && i < rows->count; i++) {
        qd_field *field = &rows->fields[i];
        if (field->type == QD_COLUMN_AUTO || field->type == QD_COLUMN_IDENTIFIER)
            classify(field, &profiles[i], rows->header, reader, &found);
        ok = qd_interrupt_check(err);
    }
    if (found.kept_out.size)
        qd_note(reader, QD_LOG_WARNING,
                "columns that seem to identify people are not learnt or stored, and samples get "
                "made-up values in %s%s",
                qd_bytes_text(&found.kept_out), qd_bytes_text(&found.example));
    if (found.learnt.size)
        qd_note(reader, QD_LOG_WARNING, LEARNT_WARNING, qd_bytes_text(&found.learnt));
    qd_bytes_release(&found.kept_out);
    qd_bytes_release(&found.learnt);
    qd_bytes_release(&found.example);
    return ok;
}

void qd_identifiers_warn_if_learnt(const qd_scaling *scaling)
{
    qd_bytes learnt = {0};
    qd_error ignored;
    for (int i = 0; i < scaling->column_count && !scaling->steps && rules_are_ready(); i++) {
        const qd_column *column = &scaling->columns[i];
        if (!column->categories)
            continue;
        qd_column_profile profile = {0};
        for (int value = 0; value <= (int)column->max; value++)
            qd_column_profile_add(&profile, column->categories[value], 0, &ignored);
        /* How often each value occurred is not stored. */
        const qd_identifier_rule *rule =
            fitting_rule(scaling->header ? column->name : NULL, &profile, QD_SPREAD_SEVERAL);
        if (rule)
            list_column(&learnt, column->name, rule);
        qd_categories_release(&profile.values);
    }
    if (learnt.size)
        qd_warn(LEARNT_WARNING, qd_bytes_text(&learnt));
    qd_bytes_release(&learnt);
}
