/* The one check that looks into the runtime. From outside, a lost wake-up shows only if nothing
 * else happens to wake the worker soon. */
#ifndef TESTS_SIMULATION_WAKE_UPS_H
#define TESTS_SIMULATION_WAKE_UPS_H

/** For a moment at which every thread sleeps. */
void check_no_wake_up_is_lost(void);

#endif
