#include "master/export/disclosure.h"

#include "common/model/serialize.h"
#include "master/data/table/identifiers.h"

void qd_mixture_warn_of_identifiers(const qd_mixture *mixture)
{
    qd_path path;
    qd_mapping contents = {0};
    qd_tensors file = {0};
    qd_net net;
    qd_shape sample;
    cJSON *json = NULL;
    qd_scaling scaling = {0};
    qd_error ignored;
    if (qd_path_format(&path, &ignored, "%s/%s", mixture->folder.text, mixture->files[0]) &&
        qd_file_map(&contents, path.text, &ignored) &&
        qd_tensors_parse(&file, contents.data, contents.size, &ignored) &&
        qd_description_read(&file, &net, &sample, &ignored) &&
        (json = qd_tensors_json(&file, "scaling", &ignored)) &&
        qd_scaling_read(&scaling, json, sample, &ignored))
        qd_identifiers_warn_if_learnt(&scaling);
    qd_scaling_release(&scaling);
    cJSON_Delete(json);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
}
