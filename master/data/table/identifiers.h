/* Which of a table's columns identify people, as their names and values show. */
#pragma once

#include "common/formats/scaling.h"
#include "master/data/table/column_types.h"

/* Makes such fields of the type auto QD_COLUMN_IDENTIFIER, with one warning for all, and gives
 * every identifier a pattern. For a column that reader->trained names, that decides. */
bool qd_identifiers_find(qd_rows *rows, const qd_column_profile *profiles, qd_reader *reader,
                         qd_error *err);

/* Names the columns whose stored categories look like identifiers, and none of their values. */
void qd_identifiers_warn_if_learnt(const qd_scaling *scaling);

/* Whether the cell alone looks like an email address, a person's name or the like. */
bool qd_field_identifies(const char *text);
