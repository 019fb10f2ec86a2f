/* These answers can be huge, so they go out a network at a time. The experiment is borrowed only
 * while one is encoded: a slow reader must not keep a client from stopping. */
#include "client/http/routes.h"

#include "client/http/request.h"
#include "common/base/json.h"
#include "common/base/text.h"

#include <openssl/evp.h>
#include <string.h>

static const char *const plurals[] = {"generators", "discriminators", NULL};

/* Appends the file as a JSON string in base64, and releases it. */
static void append_base64(qd_bytes *out, qd_bytes *file)
{
    out->failed |= file->size > INT32_MAX / 2;
    qd_bytes_printf(out, "\"");
    unsigned char *text = qd_bytes_extend(out, (file->size + 2) / 3 * 4);
    if (text)
        EVP_EncodeBlock(text, (const unsigned char *)file->data, (int)file->size);
    qd_bytes_printf(out, "\"");
    qd_bytes_release(file);
}

static bool append_network(qd_bytes *out, const qd_experiment *experiment, qd_role role,
                           qd_span parameters, qd_error *err)
{
    qd_bytes file = {0};
    bool ok = qd_context_encode_network(&experiment->context, role, parameters, &file, err);
    append_base64(out, &file);
    return ok;
}

static bool append_individual(qd_bytes *out, const qd_experiment *experiment,
                              const qd_snapshot *snapshot, qd_role role, int rank, qd_error *err)
{
    const qd_individual *individual = snapshot->members[role][rank];
    qd_bytes_printf(out, "{\"id\":\"%s/%d\",\"iteration\":%d,\"learning_rate\":%s,\"parameters\":",
                    qd_grid_label(experiment->context.grid, "cell", snapshot->cell).text, rank,
                    snapshot->iteration,
                    qd_decimal_of(individual->hyperparameters.learning_rate).text);
    if (!append_network(out, experiment, role, individual->state, err))
        return false;
    qd_tensor_writer writer;
    qd_bytes file = {0};
    qd_writer_init(&writer, "optimizer");
    qd_writer_text(&writer, "steps", qd_decimal_of((double)individual->hyperparameters.steps).text);
    qd_individual_write(individual, "", QD_FIRST_MOMENT, QD_AVERAGE, &writer);
    bool ok = qd_writer_finish(&writer, &file, err);
    qd_bytes_printf(out, ",\"optimizer_state\":");
    append_base64(out, &file);
    qd_bytes_printf(out, "}");
    return ok;
}

typedef struct {
    qd_role role;
    bool best_only;
    bool with_neighbours;
    int first, count; /* of the own cells */
} listing;

/* Appends piece number `piece` of the answer to the body, or nothing past the last. */
typedef bool piece_writer(qd_bytes *out, qd_experiment *experiment, const listing *what, int piece,
                          qd_error *err);

static bool parameters_piece(qd_bytes *out, qd_experiment *experiment, const listing *what,
                             int piece, qd_error *err)
{
    int each = what->best_only ? 1 : experiment->context.population;
    int pieces = what->count * each;
    if (piece == pieces)
        return true;
    qd_snapshot *snapshot = qd_snapshot_store_get(
        &experiment->store, experiment->cells[what->first + piece / each], QD_LATEST);
    qd_bytes_printf(out, piece ? "," : "[");
    bool ok = append_individual(out, experiment, snapshot, what->role, piece % each, err);
    if (piece == pieces - 1)
        qd_bytes_printf(out, "]\n");
    qd_snapshot_drop(snapshot);
    return ok;
}

static bool results_piece(qd_bytes *out, qd_experiment *experiment, const listing *what, int piece,
                          qd_error *err)
{
    qd_grid grid = experiment->context.grid;
    qd_neighbourhood near = qd_grid_neighbourhood(grid, experiment->cells[what->first]);
    int role = piece / near.count, place = piece % near.count;
    if (role == QD_ROLE_COUNT)
        return true;
    if (place == 0)
        qd_bytes_printf(out, "%s\"%s\":{", role ? "}," : "{", plurals[role]);
    qd_bytes_printf(out, "%s\"%s\":", place ? "," : "",
                    qd_grid_label(grid, "cell", near.cells[place]).text);
    qd_snapshot *snapshot = qd_snapshot_store_get(&experiment->store, near.cells[place], QD_LATEST);
    bool ok = append_network(out, experiment, role,
                             qd_individual_eval_weights(snapshot->members[role][0]), err);
    qd_snapshot_drop(snapshot);
    if (piece == QD_ROLE_COUNT * near.count - 1) {
        qd_bytes_printf(out, "},\"weights_generators\":");
        double weights[QD_MAX_NEIGHBOURHOOD];
        qd_mixture_worker_weights(experiment->mixture_worker, what->first, weights);
        qd_json_emit(qd_view_weights(experiment, experiment->cells[what->first], weights), out);
        qd_bytes_printf(out, "}\n");
    }
    return ok;
}

/* A restored client has its own cells before it has fetched their neighbours. */
static bool has_neighbours(qd_experiment *experiment, int cell)
{
    qd_neighbourhood near = qd_grid_neighbourhood(experiment->context.grid, cell);
    bool present = true;
    for (int i = 0; i < near.count; i++) {
        qd_snapshot *snapshot = qd_snapshot_store_get(&experiment->store, near.cells[i], QD_LATEST);
        present &= snapshot != NULL;
        qd_snapshot_drop(snapshot);
    }
    return present;
}

/* Narrows the listing to the query's cell, and ties the rest of the call to this run. */
static bool settle_scope(qd_server_request *call, listing *what)
{
    int cell = -1;
    qd_experiment *experiment = qd_server_request_query_number(call, "cell", &cell)
                                    ? qd_server_request_borrow(call, true)
                                    : NULL;
    if (!experiment)
        return false;
    call->run_ref = (qd_run_ref){experiment->order.run, experiment->order.deployment};
    what->first = cell < 0 ? 0 : qd_view_own_cell(call, experiment, cell);
    what->count = cell < 0 ? experiment->cell_count : 1;
    bool ready = what->first >= 0;
    if (ready && what->with_neighbours &&
        !has_neighbours(experiment, experiment->cells[what->first])) {
        qd_server_request_not_yet(call);
        ready = false;
    }
    qd_service_give_back(call->service, experiment);
    return ready;
}

static void stream(qd_server_request *call, listing what, piece_writer *write_piece)
{
    if (!settle_scope(call, &what))
        return;
    qd_experiment *experiment;
    for (int piece = 0; (experiment = qd_server_request_borrow(call, true)); piece++) {
        qd_error err;
        bool ok = write_piece(&call->body, experiment, &what, piece, &err);
        qd_service_give_back(call->service, experiment);
        bool last = !call->body.size;
        if (!ok ||
            !(qd_server_request_stream(call) || qd_fail(&err, "the answer could not be sent"))) {
            qd_server_request_fail(call, &err);
            return;
        }
        if (last)
            return;
    }
}

void qd_route_parameters(qd_server_request *call)
{
    int role = qd_name_index(plurals, call->captures[0]);
    bool best_only = strcmp(call->captures[1], "best") == 0;
    if (role < 0 || (*call->captures[1] && !best_only))
        qd_server_request_refuse(call, 404,
                                 "ask for /parameters/{generators,discriminators}[/best]");
    else
        stream(call, (listing){.role = (qd_role)role, .best_only = best_only}, parameters_piece);
}

void qd_route_results(qd_server_request *call)
{
    stream(call, (listing){.with_neighbours = true}, results_piece);
}
