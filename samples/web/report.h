#ifndef REPORT_H
#define REPORT_H

/** Starts a report and returns at once. async_last_status() says whether it was accepted. */
void build_report(unsigned long id, const char *path);

#endif
