#include "common/config/yaml_inline.h"

#include "common/config/value.h"

#include <ctype.h>
#include <string.h>

static void write_scalar(const char *text, qd_bytes *out)
{
    bool numeric = isdigit((unsigned char)text[*text == '-' || *text == '.']) &&
                   !text[strspn(text, "0123456789.eE+-_")];
    if (numeric || strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        qd_bytes_printf(out, "%s", text);
    else if (!*text)
        qd_bytes_printf(out, "\"\"");
    else
        qd_text_write(text, out);
}

void qd_yaml_inline_write(const qd_tree *tree, qd_bytes *out)
{
    if (tree->kind == QD_TREE_EMPTY) {
        qd_bytes_printf(out, "null");
    } else if (tree->kind == QD_TREE_SCALAR) {
        write_scalar(tree->text, out);
    } else {
        qd_bytes_printf(out, tree->kind == QD_TREE_LIST ? "[" : "{");
        for (const qd_branch *branch = tree->first; branch; branch = branch->next) {
            if (branch->key) {
                write_scalar(branch->key, out);
                qd_bytes_printf(out, ": ");
            }
            qd_yaml_inline_write(branch->value, out);
            qd_bytes_printf(out, "%s", branch->next ? ", " : "");
        }
        qd_bytes_printf(out, tree->kind == QD_TREE_LIST ? "]" : "}");
    }
}

bool qd_yaml_inline_keep(char **kept, const qd_tree *tree, qd_error *err)
{
    qd_bytes text = {0};
    qd_yaml_inline_write(tree, &text);
    if (!qd_bytes_check(&text, err)) {
        qd_bytes_release(&text);
        return false;
    }
    *kept = text.data;
    return true;
}

void qd_yaml_inline_write_kept(const char *kept, qd_bytes *out)
{
    if (kept)
        qd_bytes_printf(out, " %s", kept);
}
