#include "master/clients/probe.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"

#include <stdio.h>
#include <sys/resource.h>

enum {
    /* An absent host stays in the kernel's ARP table for 3 s, and by default that holds 1024. */
    LARGEST_BATCH = 256,
    DESCRIPTORS_PER_PROBE = 4, /* a socket, and libcurl's resolver */
    SPARE_DESCRIPTORS = 32,
    HELLO_LIMIT_BYTES = 64 << 10,
    INTERRUPT_CHECK_MS = 100,
};

typedef struct {
    qd_probe_result *result;
    qd_id nonce;
} probe;

static int batch_size(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur > INT32_MAX)
        return LARGEST_BATCH;
    int fitting = ((int)limit.rlim_cur - SPARE_DESCRIPTORS) / DESCRIPTORS_PER_PROBE;
    return QD_MAX(1, QD_MIN(fitting, LARGEST_BATCH));
}

static bool send_hello(qd_http *http, probe *asked, int tag, const qd_id *run, int timeout_ms,
                       qd_error *err)
{
    if (!qd_id_make(&asked->nonce, err))
        return false;
    qd_address address = qd_probe_result_address(asked->result);
    char path[sizeof address + 128];
    snprintf(path, sizeof path, "/hello?nonce=%s&at=%s%s%s", asked->nonce.text, address.text,
             *run->text ? "&run=" : "", run->text);
    qd_request request = {
        .tag = tag,
        .address = address.text,
        .path = path,
        .reply_limit = HELLO_LIMIT_BYTES,
        .silence_ms = timeout_ms,
    };
    snprintf(asked->result->detail, sizeof asked->result->detail, "its answer does not end");
    return qd_http_send(http, &request, err);
}

/* Each batch has its own qd_http, so that kept-alive connections do not pile up. */
static bool probe_batch(probe *batch, int count, const qd_probe_options *probe_options,
                        int timeout_ms, qd_error *err)
{
    qd_http *http = qd_http_new(err);
    bool ok = http;
    for (int i = 0; ok && i < count; i++)
        ok = send_hello(http, &batch[i], i, &probe_options->run, timeout_ms, err);
    /* A server that trickles bytes is never silent for long enough to time out. */
    int64_t deadline_ms = qd_now_ms() + 2 * timeout_ms + QD_SCAN_TIMEOUT_MS;
    while (ok && qd_http_open_count(http)) {
        qd_reply reply;
        if (qd_http_next(http, INTERRUPT_CHECK_MS, &reply)) {
            const probe *answered = &batch[reply.tag];
            qd_probe_result_read(answered->result, &reply, probe_options, answered->nonce.text);
            qd_bytes_release(&reply.body);
        } else if (qd_now_ms() > deadline_ms) {
            break;
        }
        ok = qd_interrupt_check(err) &&
             (!probe_options->stop || !*probe_options->stop || qd_fail(err, "called off"));
    }
    qd_http_free(http);
    return ok;
}

bool qd_probe(qd_probe_results *results, const qd_probe_options *probe_options, int timeout_ms,
              qd_error *err)
{
    probe batch[LARGEST_BATCH];
    int size = batch_size();
    for (int next = 0; next < results->count;) {
        int count = 0;
        for (; next < results->count && count < size; next++)
            if (results->at[next].seen == QD_PROBED_UNREACHABLE)
                batch[count++].result = &results->at[next];
        if (!probe_batch(batch, count, probe_options, timeout_ms, err))
            return false;
    }
    return true;
}
