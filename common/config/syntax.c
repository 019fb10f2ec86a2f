#include "common/config/syntax.h"

#include <string.h>

/* The start of one line. */
typedef struct {
    char text[100];
} excerpt;

static excerpt excerpt_of(qd_mapping input, size_t line)
{
    excerpt start = {""};
    size_t at = 0;
    for (; at < input.size && line; at++)
        line -= input.data[at] == '\n';
    memcpy(start.text, input.data + at, QD_MIN(input.size - at, sizeof start.text - 1));
    start.text[strcspn(start.text, "\r\n")] = '\0';
    return start;
}

static size_t explain_encoding(const yaml_parser_t *parser, qd_mapping input, qd_error *err)
{
    size_t line = 0;
    for (size_t at = 0; at < QD_MIN(parser->problem_offset, input.size); at++)
        line += input.data[at] == '\n';
    qd_error_set(err, QD_BAD_INPUT, "not UTF-8 text (%s); save it as UTF-8", parser->problem);
    return line;
}

size_t qd_syntax_explain(const yaml_parser_t *parser, qd_mapping input, qd_error *err)
{
    if (parser->error == YAML_MEMORY_ERROR) {
        qd_error_set(err, QD_FAILED, "out of memory");
        return 0;
    }
    if (parser->error == YAML_READER_ERROR)
        return explain_encoding(parser, input, err);

    size_t line = parser->problem_mark.line;
    excerpt faulty = excerpt_of(input, line);
    if (faulty.text[strspn(faulty.text, " -")] == '\t') {
        qd_error_set(err, QD_BAD_INPUT, "YAML allows no tab here; indent with spaces");
        return line;
    }
    /* A key that lacks its ": " is noticed only on the next line. */
    for (size_t suspect = line ? line - 1 : 0; suspect <= line; suspect++)
        if (strstr(excerpt_of(input, suspect).text, QD_NO_BREAK_SPACE)) {
            qd_error_set(err, QD_BAD_INPUT, QD_NO_BREAK_SPACE_ADVICE);
            return suspect;
        }
    char hint[160] = "";
    if (parser->context && parser->context_mark.line != line &&
        memchr(input.data, '\n', input.size))
        snprintf(hint, sizeof hint, " (%s from line %zu)", parser->context,
                 parser->context_mark.line + 1);
    else if (strstr(parser->problem, "mapping values are not allowed"))
        snprintf(hint, sizeof hint,
                 " (check the indentation and the \": \" of the key above, or quote the value)");
    const char *shown = faulty.text + strspn(faulty.text, " ");
    qd_error_set(err, QD_BAD_INPUT, "not valid YAML: %s%s%s%s", parser->problem, hint,
                 *shown ? ", at: " : "", shown);
    return line;
}
