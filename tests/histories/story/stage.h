/* What a story can do: to services, through asyncctl, and to time. Each step is logged. A step that
 * does not end within the patience ends the story's process, and with it the services. */
#ifndef TESTS_HISTORIES_STAGE_H
#define TESTS_HISTORIES_STAGE_H

#include "histories/log/log.h"

#include <sys/types.h>

typedef enum { MEMORY, TEST_MODE, SQLITE, POSTGRES, BACKENDS } backend;

extern backend stage;
extern int patience_ms;

typedef struct service {
    pid_t pid;
    int socket, number;
    release release;
    int jobs;
    bool is_serving;
} service;

/** It only makes calls, until it is told to serve. */
service launch(release version, int jobs);

/** Does not wait until the service has obeyed; await_service() does. */
void tell(const service *it, event order);
void await_service(const service *it);

void shut_down(service *it);
void kill_service(service *it);
void stop_service(const service *it);
void continue_service(const service *it);

void pause_function(int which);
void resume_function(int which);
void retry_function(int which, release version); /* or ALL_FUNCTIONS */
void cancel_by_hand(int batch);

/** Each logs what asyncctl shows. */
void list_calls(void);
void count_stranded(void);

#endif
