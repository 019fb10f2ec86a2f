#include "common/graph/program.h"

#include "common/graph/op_table.h"

#include <assert.h>

static qd_span span_of(qd_location place, const qd_program_args *args)
{
    if (place.binding == QD_NOWHERE)
        return (qd_span){0};
    qd_span whole =
        place.binding == QD_IN_WORKSPACE ? args->workspace : args->bindings[place.binding];
    return qd_span_at(whole, place.offset + place.row_words * args->rows);
}

void qd_program_run(const qd_program *program, qd_program_args args)
{
    const qd_planned_node *plan = program->plan;
    qd_op_call c = {program->backend, program->backend->ops,
                    program->nodes,   .members = args.members,
                    args.rows,        args.momentum};
    assert(args.rows <= program->most_rows);
    for (qd_value value = args.first; value <= program->count && (!args.end || value < args.end);
         value++) {
        c.node = &program->nodes[value];
        if (!qd_ops[c.node->op].run || plan[value].value.binding == QD_NOWHERE)
            continue;
        c.y = span_of(plan[value].value, &args);
        c.scratch = span_of(plan[value].scratch, &args);
        for (int i = 0; i < QD_MAX_INPUTS; i++)
            c.in[i] = span_of(plan[c.node->in[i]].value, &args);
        for (int i = 0; i < QD_MAX_PARTS; i++)
            c.parts[i] = span_of(plan[c.node->parts[i]].value, &args);
        if (plan[value].copies)
            qd_call_copy(&c, c.y, c.in[0], qd_call_words(&c));
        qd_ops[c.node->op].run(&c);
    }
}
