#ifndef TESTS_PROJECT_HELLO_H
#define TESTS_PROJECT_HELLO_H

/* What samples/hello prints, however it was built. */
#define HELLO_OUTPUT                                                                               \
    "[hello] sent mail to self-call@example.org\n"                                                 \
    "[mail-1] sent mail to proxied@example.org\n"                                                  \
    "[mail-1] handler: send_mail failed with 550: 'nobody' is not an address\n"                    \
    "[mail-1] weighed 40 g\n"                                                                      \
    "[hello] the future's value: 1.25\n"

#endif
