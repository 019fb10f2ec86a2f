#include "master/report/population_csv.h"

#include "common/base/json.h"
#include "common/model/presets.h"
#include "master/rundir/checkpoint.h"
#include "master/rundir/derived.h"

#include <math.h>
#include <string.h>

#define SHARED_COLUMNS "iteration,role,cell,fitness,loss,learning_rate,parent,origin,cell_fid"

enum { FORMAT = 1 };

static const float *figure(const qd_run_summary *run, int iteration, qd_role role, const char *name)
{
    char column[64];
    snprintf(column, sizeof column, "%s_%s", qd_role_names[role], name);
    return qd_history_at(&run->history, iteration, column);
}

static void write_number(double value, FILE *out)
{
    fprintf(out, isnan(value) ? "," : ",%.7g", value);
}

static void write_individual(const qd_run_summary *run, int iteration, qd_role role, int cell,
                             FILE *out)
{
    static const char *const numbers[] = {"fitness", "loss", "learning_rate"};
    static const char *const places[] = {"parent", "origin"};
    fprintf(out, "%d,%s,%s", iteration, qd_role_names[role],
            qd_grid_label(run->grid, "cell", cell).text);
    for (size_t i = 0; i < QD_COUNT(numbers); i++)
        write_number(figure(run, iteration, role, numbers[i])[cell], out);
    for (size_t i = 0; i < QD_COUNT(places); i++) {
        float place = figure(run, iteration, role, places[i])[cell];
        bool known = place >= 0 && place < (float)run->grid.cells;
        fprintf(out, ",%s", known ? qd_grid_label(run->grid, "cell", (int)place).text : "");
    }
    write_number(qd_history_at(&run->history, iteration, "fid")[cell], out);
}

static void write_best(const qd_run_summary *run, FILE *out)
{
    fputs(SHARED_COLUMNS ",format\n", out);
    for (int iteration = 1; iteration <= run->history.iterations; iteration++)
        for (int role = 0; role < QD_ROLE_COUNT; role++) {
            int cell = qd_lowest_cell(figure(run, iteration, role, "fitness"), run->grid.cells);
            if (cell < 0)
                continue;
            write_individual(run, iteration, role, cell, out);
            fprintf(out, ",%d\n", FORMAT);
        }
}

/* The members of a cell's population that rank below its fittest, which only a checkpoint holds. */
static void write_runners_up(const qd_run_summary *run, qd_role role, int cell, FILE *out)
{
    qd_error absent;
    qd_path name, path;
    qd_mapping contents = {0};
    qd_tensors file = {0};
    cJSON *state = NULL;
    if (qd_path_format(&name, &absent, "checkpoint/iteration-%d/%s", run->history.iterations,
                       qd_part_file_name(run->grid, QD_PART_STATE, cell).text) &&
        qd_path_format(&path, &absent, "%s/%s", run->folder.text, name.text) &&
        qd_file_map(&contents, path.text, &absent) &&
        qd_tensors_parse(&file, contents.data, contents.size, &absent))
        state = qd_tensors_json(&file, "state", &absent);
    const cJSON *members = qd_json_item(state, qd_role_names[role]);
    for (int i = 1; i < cJSON_GetArraySize(members); i++) {
        fprintf(out, "%d,%s,%s,,", run->history.iterations, qd_role_names[role],
                qd_grid_label(run->grid, "cell", cell).text);
        write_number(qd_json_number(cJSON_GetArrayItem(members, i), "learning_rate"), out);
        fprintf(out, ",,,,%d,,%s,%d\n", i + 1, name.text, FORMAT);
    }
    cJSON_Delete(state);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
}

static void write_population(const qd_run_summary *run, FILE *out)
{
    const cJSON *weights = qd_json_item(qd_json_item(run->scores, "ensemble"), "weights");
    fputs(SHARED_COLUMNS ",rank,ensemble_weight,file,format\n", out);
    for (int cell = 0; cell < run->grid.cells; cell++)
        for (int role = 0; role < QD_ROLE_COUNT; role++) {
            qd_label file = qd_part_file_name(run->grid, role, cell);
            write_individual(run, run->history.iterations, role, cell, out);
            fputs(",1", out);
            write_number(
                weights && role == QD_GENERATOR ? fmax(qd_json_number(weights, file.text), 0) : NAN,
                out);
            fputc(',', out);
            if (weights)
                fprintf(out, "%s/%s", qd_grid_label(run->grid, "cell", cell).text, file.text);
            fprintf(out, ",%d\n", FORMAT);
            if (strcmp(qd_run_summary_setting(run, "trainer.params.population_size"), "1") != 0)
                write_runners_up(run, role, cell, out);
        }
}

static bool write_table(const qd_run_summary *run, const char *name,
                        void (*write_rows)(const qd_run_summary *, FILE *), qd_error *err)
{
    qd_path path;
    qd_atomic_file draft;
    if (!qd_path_format(&path, err, "%s/%s", run->folder.text, name) ||
        !qd_atomic_file_open(&draft, path.text, err))
        return false;
    write_rows(run, draft.stream);
    return qd_atomic_file_commit(&draft, err);
}

bool qd_population_csv_check_table(const char *path, qd_error *err)
{
    return qd_derived_check(path, SHARED_COLUMNS, err);
}

bool qd_population_csv_check(const qd_run_summary *run, qd_error *err)
{
    qd_path best, population;
    return qd_path_format(&best, err, "%s/best.csv", run->folder.text) &&
           qd_path_format(&population, err, "%s/population.csv", run->folder.text) &&
           qd_population_csv_check_table(best.text, err) &&
           qd_population_csv_check_table(population.text, err);
}

bool qd_population_csv_write(const qd_run_summary *run, qd_error *err)
{
    return write_table(run, "best.csv", write_best, err) &&
           write_table(run, "population.csv", write_population, err);
}
