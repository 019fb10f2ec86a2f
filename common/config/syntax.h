/* libyaml's errors in a user's terms. */
#pragma once

#include "common/base/file.h"

#include <yaml.h>

/* Text pasted from web pages has these, and they look like any other space. */
#define QD_NO_BREAK_SPACE "\xC2\xA0"
#define QD_NO_BREAK_SPACE_ADVICE "a no-break space (U+00A0) is no space to YAML; retype it"

/* Sets the error for a parser that has failed on `input`. Returns the line at fault, from 0. */
size_t qd_syntax_explain(const yaml_parser_t *parser, qd_mapping input, qd_error *err);
