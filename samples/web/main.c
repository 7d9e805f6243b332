/* web [PORT]: a server on 127.0.0.1 that hands each request's slow job to a pool and answers at
 * once: 202 if the pool took it, 503 if not. /metrics is for Prometheus. SIGINT or SIGTERM ends it,
 * after the jobs it took. */
#include "report.h"

#include <arpa/inet.h>
#include <asyncrt.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Only the server's one thread writes these. */
typedef struct {
    unsigned long requests, accepted;
} tally;

/* Takes over the body. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, char *body)
{
    if (!body)
        return MHD_NO;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)method, (void)version, (void)upload;
    if (!*request || *upload_size > 0) { /* the request has not all arrived */
        *request = connection;
        *upload_size = 0;
        return MHD_YES;
    }
    if (strcmp(path, "/metrics") == 0)
        return respond(connection, MHD_HTTP_OK, async_metrics());

    tally *counts = context;
    build_report(++counts->requests, path); /* the call gets its own copy of the path */
    bool accepted = async_last_status() == ASYNC_OK;
    counts->accepted += accepted;

    char body[64];
    snprintf(body, sizeof body, "%s %lu\n", accepted ? "started" : "too busy for",
             counts->requests);
    return respond(connection, accepted ? MHD_HTTP_ACCEPTED : MHD_HTTP_SERVICE_UNAVAILABLE,
                   strdup(body));
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)(argc > 1 ? strtoul(argv[1], NULL, 10) : 8080)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    tally counts = {0};
    if (async_start() != ASYNC_OK)
        return 1;
    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ERROR_LOG, 0, NULL, NULL, answer,
                         &counts, MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    if (!server)
        return 1;
    printf("http://127.0.0.1:%u/\n", MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);

    async_status status = async_shutdown_on_signal();
    MHD_stop_daemon(server);

    async_executor_stats pool;
    async_executor_snapshot(NULL, &pool);
    printf("requests %lu accepted %lu threads %zu\n", counts.requests, counts.accepted,
           pool.peak_threads);
    return status != ASYNC_OK;
}
