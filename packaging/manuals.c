/* Writes the man pages and the bash completion from the programs' own tables, into the folder that
 * it is given. It runs during the build, and is not installed. */
#include "client/options.h"
#include "common/config/settings.h"
#include "master/commands/commands.h"

#include <string.h>

#define MASTER "quadrille-master"
#define CLIENT "quadrille-client"

static void write_roff(const char *text, FILE *out)
{
    fputs("\\&", out);
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '~'  ? "\\(ti"
                             : *text == '\n' ? "\n.br\n\\&"
                                             : NULL;
        if (escape)
            fputs(escape, out);
        else
            fputc(*text, out);
    }
}

static void write_flags(const qd_flag *flag, FILE *out)
{
    for (; flag->name; flag++) {
        fputs(".TP\n\\fB", out);
        if (flag->letter)
            fprintf(out, "\\-%c, ", flag->letter);
        fputs("\\-\\-", out);
        write_roff(flag->name, out);
        fputs("\\fR \\fI", out);
        write_roff(flag->value ? flag->value : "", out);
        fputs("\\fR\n", out);
        write_roff(flag->help, out);
        fputc('\n', out);
    }
}

static void write_head(const char *program, const char *summary, FILE *out)
{
    fprintf(out, ".TH %s 1 \"\" \"Quadrille " QD_VERSION "\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n",
            program, program, summary);
}

static void write_foot(const char *other_program, FILE *out)
{
    fprintf(out,
            ".SH ENVIRONMENT\n"
            ".TP\n.B " QD_TOKEN_VARIABLE "\nThe secret that a master and its clients share.\n"
            ".TP\n.B QUADRILLE_CACHE\nThe folder for decoded data and feature extractors.\n"
            ".SH EXIT STATUS\n"
            "0 done, 1 failed, 2 bad usage, config or data, 130 interrupted.\n"
            ".SH SEE ALSO\n.BR %s (1).\n"
            "Under the installation's prefix, the manual is in\n.I share/doc/quadrille\n"
            "and example configs are in\n.IR share/quadrille/configs .\n",
            other_program);
}

static void write_master_page(FILE *out)
{
    write_head(MASTER, "train a grid of coevolving GANs, and use the results", out);
    fputs(".SH SYNOPSIS\n.B " MASTER " \\-\\-config\n.IR FILE \" [\" FLAGS ]\n.br\n"
          ".B " MASTER "\n.IR COMMAND \" [\" FLAGS ]\n.SH COMMANDS\n",
          out);
    for (const qd_master_command *const *command = qd_master_commands; *command; command++) {
        fprintf(out, ".SS %s\n\\fB" MASTER " %s\\fR ", (*command)->name, (*command)->name);
        write_roff((*command)->arguments, out);
        fputs("\n.PP\n", out);
        write_roff((*command)->summary, out);
        fputc('\n', out);
        write_flags((*command)->flags, out);
    }
    write_foot(CLIENT, out);
}

static void write_client_page(FILE *out)
{
    write_head(CLIENT, "train cells of a Quadrille grid for a master", out);
    fputs(".SH SYNOPSIS\n.B " CLIENT "\n.RI [ FLAGS ]\n.SH OPTIONS\n", out);
    write_flags(qd_client_flags, out);
    write_foot(MASTER, out);
}

/* The arguments of compgen that complete a value of that name. */
static const char *completer_of(const char *name, const char *value)
{
    if (name && strcmp(name, "device") == 0)
        return "-W 'auto cpu cuda'";
    if (strstr(value, "FILE") || strstr(value, "PATH"))
        return "-f";
    if (strstr(value, "DIR"))
        return "-d";
    return strcmp(value, "KEY=VALUE") == 0 ? "-S = -W \"$_quadrille_keys\"" : "-W ''";
}

/* Bash that sets `how` to the arguments of compgen. */
static void write_cases(const qd_flag *flags, FILE *out)
{
    const qd_flag *flag = flags;
    fputs("        case $3 in\n", out);
    for (; flag->name; flag++) {
        if (!flag->value)
            continue;
        fprintf(out, "        --%s", flag->name);
        if (flag->letter)
            fprintf(out, " | -%c", flag->letter);
        fprintf(out, ") how=(%s) ;;\n", completer_of(flag->name, flag->value));
    }
    fputs("        *)\n            how=(-W \"${commands-}", out);
    for (const qd_flag *each = flags; each->name; each++)
        fprintf(out, " --%s", each->name);
    fputs("\")\n", out);
    if (flag->value)
        fprintf(out, "            [[ $2 == -* || -n $commands ]] || how=(%s)\n",
                completer_of(NULL, flag->value));
    fputs("            ;;\n        esac\n", out);
}

static void write_completion(FILE *out)
{
    const qd_master_command *const *command = NULL;
    fputs("# Bash completion for " MASTER " and " CLIENT ".\n\n_quadrille_keys='", out);
    for (int i = 0; i < qd_setting_count; i++)
        if (qd_setting_has_effect(&qd_settings[i]))
            fprintf(out, "%s\n", qd_settings[i].key);
    fputs("'\n\n_quadrille() {\n    local how=() command=train commands=\n"
          "    if [[ ${1##*/} == " CLIENT " ]]; then\n        command=client\n"
          "    elif ((COMP_CWORD == 1)); then\n        commands='",
          out);
    for (command = qd_master_commands; *command; command++)
        fprintf(out, "%s ", (*command)->name);
    fputs("'\n    elif [[ ${COMP_WORDS[1]} != -* ]]; then\n        command=${COMP_WORDS[1]}\n"
          "    fi\n    case $command in\n    client)\n",
          out);
    write_cases(qd_client_flags, out);
    for (command = qd_master_commands; *command; command++) {
        fprintf(out, "        ;;\n    %s)\n", (*command)->name);
        write_cases((*command)->flags, out);
    }
    fputs("        ;;\n    *) return ;;\n    esac\n"
          "    case ${how[0]} in\n"
          "    -f | -d) compopt -o filenames 2>/dev/null ;;\n"
          "    -S) compopt -o nospace 2>/dev/null ;;\n    esac\n"
          "    mapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$2\")\n}\n\n"
          "complete -F _quadrille " MASTER " " CLIENT "\n",
          out);
}

static bool write_file(const char *folder, const char *name, void (*write_text)(FILE *),
                       qd_error *err)
{
    qd_path path;
    qd_atomic_file draft;
    if (!qd_path_format(&path, err, "%s/%s", folder, name) ||
        !qd_atomic_file_open(&draft, path.text, err))
        return false;
    write_text(draft.stream);
    return qd_atomic_file_commit(&draft, err);
}

int main(int argc, char **argv)
{
    qd_error err = {0};
    if ((argc == 2 || qd_reject(&err, "usage: manuals DIR")) && qd_folder_make(argv[1], &err) &&
        write_file(argv[1], MASTER ".1", write_master_page, &err) &&
        write_file(argv[1], CLIENT ".1", write_client_page, &err) &&
        write_file(argv[1], "completion.bash", write_completion, &err))
        return 0;
    qd_log(QD_LOG_ERROR, "%s", err.message);
    return (int)err.code;
}
