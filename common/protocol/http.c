#include "common/protocol/http.h"

#include "common/base/clock.h"
#include "common/base/json.h"

#include <assert.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_POLL_MS = 100 };

typedef struct transfer {
    struct transfer *next;
    CURL *easy;
    struct curl_slist *headers;
    int tag, silence_ms;
    int64_t heard_ms;
    curl_off_t moved;
    qd_bytes body;
    size_t limit;
    bool too_long;
} transfer;

struct qd_http {
    CURLM *multi;
    transfer *open;
    int open_count;
    int64_t attended_ms;
};

bool qd_http_setup(qd_error *err)
{
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           qd_fail(err, "libcurl failed to start");
}

qd_http *qd_http_new(qd_error *err)
{
    qd_http *http = qd_alloc(1, sizeof *http, err);
    if (!http)
        return NULL;
    http->multi = curl_multi_init();
    if (http->multi)
        return http;
    free(http);
    qd_error_set(err, QD_FAILED, "libcurl failed to start");
    return NULL;
}

/* Unlinks and frees the transfer that `link` points to. */
static void drop(qd_http *http, transfer **link)
{
    transfer *gone = *link;
    *link = gone->next;
    http->open_count--;
    curl_multi_remove_handle(http->multi, gone->easy);
    curl_easy_cleanup(gone->easy);
    curl_slist_free_all(gone->headers);
    qd_bytes_release(&gone->body);
    free(gone);
}

void qd_http_free(qd_http *http)
{
    if (!http)
        return;
    while (http->open)
        drop(http, &http->open);
    curl_multi_cleanup(http->multi);
    free(http);
}

static size_t take_bytes(char *data, size_t size, size_t count, void *context)
{
    transfer *self = context;
    size *= count;
    self->too_long = size > self->limit - self->body.size;
    if (self->too_long)
        return 0;
    /* Room for all of it at once: a buffer that doubles leaves as much again in holes. */
    curl_off_t length = -1;
    if (!self->body.data)
        curl_easy_getinfo(self->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (length > 0 && (size_t)length <= self->limit && qd_bytes_extend(&self->body, (size_t)length))
        self->body.size = 0;
    qd_bytes_append(&self->body, data, size);
    return self->body.failed ? 0 : size;
}

/* libcurl's own low-speed limit averages over seconds, which is too coarse for a probe. */
static int watch_silence(void *context, curl_off_t to_receive, curl_off_t received,
                         curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)to_send;
    transfer *self = context;
    if (received + sent != self->moved) {
        self->moved = received + sent;
        self->heard_ms = qd_now_ms();
    }
    return qd_now_ms() - self->heard_ms > self->silence_ms;
}

static bool add_header(transfer *self, const char *header)
{
    struct curl_slist *longer = curl_slist_append(self->headers, header);
    if (longer)
        self->headers = longer;
    return longer;
}

static bool configure(transfer *self, const qd_request *request)
{
    char text[4096];
    if (request->token && *request->token->text) {
        snprintf(text, sizeof text, "Authorization: Bearer %s", request->token->text);
        if (!add_header(self, text))
            return false;
    }
    /* CivetWeb never sends "100 Continue", for which libcurl would wait a second. */
    if (!add_header(self, "Expect:") || !add_header(self, "Content-Type:"))
        return false;
    CURL *easy = self->easy;
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_IPRESOLVE, (long)CURL_IPRESOLVE_V4);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)request->silence_ms);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, self);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, watch_silence);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, self);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 256L << 10);
    if (request->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
    }
    snprintf(text, sizeof text, "http://%s%s", request->address, request->path);
    return curl_easy_setopt(easy, CURLOPT_URL, text) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_NOPROXY, "*") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method) == CURLE_OK;
}

bool qd_http_send(qd_http *http, const qd_request *request, qd_error *err)
{
    transfer *self = qd_alloc(1, sizeof *self, err);
    if (!self)
        return false;
    *self = (transfer){
        .next = http->open,
        .easy = curl_easy_init(),
        .tag = request->tag,
        .silence_ms = request->silence_ms,
        .heard_ms = qd_now_ms(),
        .limit = request->reply_limit ? request->reply_limit : QD_MAX_JSON_BYTES,
    };
    http->open = self;
    http->open_count++;
    if (self->easy && configure(self, request) &&
        curl_multi_add_handle(http->multi, self->easy) == CURLM_OK)
        return true;
    drop(http, &http->open);
    return qd_fail(err, "libcurl cannot make a request to %s", request->address);
}

void qd_http_cancel(qd_http *http, int tag)
{
    for (transfer **link = &http->open; *link;) {
        if ((*link)->tag == tag)
            drop(http, link);
        else
            link = &(*link)->next;
    }
}

int qd_http_open_count(const qd_http *http)
{
    return http->open_count;
}

static void explain_refusal(qd_reply *reply)
{
    qd_error ignored;
    cJSON *json = qd_json_parse(qd_bytes_text(&reply->body), reply->body.size, &ignored);
    const char *reason = qd_json_text(json, "error");
    if (reason)
        snprintf(reply->problem, sizeof reply->problem, "%s", reason);
    else
        snprintf(reply->problem, sizeof reply->problem, "HTTP status %d", reply->status);
    cJSON_Delete(json);
}

static void explain_failure(const transfer *self, CURLcode result, qd_reply *reply)
{
    long system_error = 0;
    curl_easy_getinfo(self->easy, CURLINFO_OS_ERRNO, &system_error);
    reply->refused = system_error == ECONNREFUSED;
    reply->silent_ms = (int)(qd_now_ms() - self->heard_ms);
    bool foreign = result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_WEIRD_SERVER_REPLY;
    reply->garbled = foreign || self->too_long;
    if (foreign)
        snprintf(reply->problem, sizeof reply->problem, "the reply is not HTTP");
    else if (self->too_long)
        snprintf(reply->problem, sizeof reply->problem, "the reply is over %zu bytes", self->limit);
    else if (result == CURLE_ABORTED_BY_CALLBACK || result == CURLE_OPERATION_TIMEDOUT)
        snprintf(reply->problem, sizeof reply->problem, "no answer for %g s",
                 self->silence_ms / 1e3);
    else
        snprintf(reply->problem, sizeof reply->problem, "%s",
                 system_error ? strerror((int)system_error) : curl_easy_strerror(result));
}

static bool take_finished(qd_http *http, qd_reply *reply)
{
    int queued = 0;
    CURLMsg *message = curl_multi_info_read(http->multi, &queued);
    if (!message)
        return false;
    transfer **link = &http->open;
    while (*link && (*link)->easy != message->easy_handle)
        link = &(*link)->next;
    transfer *self = *link;
    assert(self);
    *reply = (qd_reply){.tag = self->tag};
    if (message->data.result == CURLE_OK) {
        long status = 0;
        curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &status);
        reply->status = (int)status;
        reply->body = self->body;
        self->body = (qd_bytes){0};
        if (status / 100 != 2)
            explain_refusal(reply);
    } else {
        explain_failure(self, message->data.result, reply);
    }
    drop(http, link);
    return true;
}

static void forgive_own_absence(qd_http *http)
{
    int64_t now_ms = qd_now_ms(), away_ms = now_ms - http->attended_ms;
    for (transfer *self = http->open; away_ms > 2 * LONGEST_POLL_MS && self; self = self->next)
        self->heard_ms = QD_MIN(now_ms, self->heard_ms + away_ms);
    http->attended_ms = now_ms;
}

bool qd_http_next(qd_http *http, int wait_ms, qd_reply *reply)
{
    int64_t deadline_ms = qd_now_ms() + wait_ms;
    if (take_finished(http, reply))
        return true;
    for (;;) {
        int running = 0;
        forgive_own_absence(http);
        curl_multi_perform(http->multi, &running);
        if (take_finished(http, reply))
            return true;
        int64_t left_ms = deadline_ms - qd_now_ms();
        if (left_ms <= 0)
            return false;
        curl_multi_poll(http->multi, NULL, 0, (int)QD_MIN(left_ms, LONGEST_POLL_MS), NULL);
    }
}
