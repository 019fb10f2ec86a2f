#include "common/base/flags.h"

#include "common/base/text.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

enum { MAX_FLAGS = 32, OPERAND_CODE = 1, FIRST_CODE = 256 };

static bool reject_unknown(const char *const *names, const char *word, qd_error *err)
{
    char name[64];
    const char *start = word + strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    if (word[1] == '-' && qd_name_index(names, name) >= 0)
        return qd_reject(err, "--%s takes no value", name);
    return qd_reject(err, "unknown flag %s; did you mean --%s?", word,
                     qd_name_nearest(names, name));
}

static bool take_operand(const qd_flag *ending, const char *word, qd_flag_handler *handle,
                         void *context, qd_error *err)
{
    return ending->value ? handle(context, QD_OPERAND, word, err)
                         : qd_reject(err, "'%s' belongs to no flag; see --help", word);
}

bool qd_flags_parse(const qd_flag *flags, int argc, char **argv, qd_flag_handler *handle,
                    void *context, qd_error *err)
{
    struct option options[MAX_FLAGS + 1] = {{0}};
    const char *names[MAX_FLAGS + 1] = {0};
    char letters[2 * MAX_FLAGS + 3] = "-:";
    int i = 0;
    for (; flags[i].name; i++) {
        assert(i < MAX_FLAGS);
        names[i] = flags[i].name;
        options[i] = (struct option){flags[i].name, flags[i].value != NULL, NULL, FIRST_CODE + i};
        if (flags[i].letter)
            snprintf(letters + strlen(letters), 3, "%c%s", flags[i].letter,
                     flags[i].value ? ":" : "");
    }
    opterr = 0;
    optind = 0;
    for (int word = 1, code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;
         word = optind) {
        if (code == OPERAND_CODE) {
            if (!take_operand(&flags[i], optarg, handle, context, err))
                return false;
            continue;
        }
        if (code == '?')
            return reject_unknown(names, argv[word], err);
        if (code == ':')
            return qd_reject(err, "%s needs a value", argv[word]);
        int flag = code >= FIRST_CODE ? code - FIRST_CODE : 0;
        while (code < FIRST_CODE && flags[flag].letter != code)
            flag++;
        if (!handle(context, flag, optarg, err))
            return qd_wrap(err, "--%s", flags[flag].name);
    }
    for (int word = optind; word < argc; word++)
        if (!take_operand(&flags[i], argv[word], handle, context, err))
            return false;
    return true;
}

void qd_flags_print(const qd_flag *flags, FILE *out)
{
    for (const qd_flag *flag = flags; flag->name; flag++) {
        char letter[8] = "    ", usage[64];
        if (flag->letter)
            snprintf(letter, sizeof letter, "-%c, ", flag->letter);
        snprintf(usage, sizeof usage, "%s--%s %s", letter, flag->name,
                 flag->value ? flag->value : "");
        fprintf(out, "  %-26s %s\n", usage, flag->help);
    }
}

bool qd_flag_integer(const char *value, int min, int max, int *number, qd_error *err)
{
    int64_t parsed = 0;
    if (!qd_parse_integer(value, min, max, &parsed))
        return qd_reject(err, "'%s' is not a whole number from %d to %d", value, min, max);
    *number = (int)parsed;
    return true;
}
