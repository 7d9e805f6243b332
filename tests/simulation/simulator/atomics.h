/* Comes before each source of the simulated runtime, and lets threads switch around every function
 * of <stdatomic.h>. That header expands to these built-ins: gcc's first, then clang's. */
#ifndef TESTS_SIMULATION_ATOMICS_H
#define TESTS_SIMULATION_ATOMICS_H

void sim_step(void);

static inline void sim_step_after(const char *scope)
{
    (void)scope;
    sim_step();
}

#define SIM_READ(operation) (sim_step(), operation)

/* A switch after a write shows a thread that still uses what it has just unlocked or released. */
#define SIM_WRITE(operation)                                                                       \
    __extension__({                                                                                \
        __attribute__((cleanup(sim_step_after))) char sim_scope = 0;                               \
        sim_step();                                                                                \
        operation;                                                                                 \
    })

#define __atomic_load(...) SIM_READ(__atomic_load(__VA_ARGS__))
#define __atomic_store(...) SIM_WRITE(__atomic_store(__VA_ARGS__))
#define __atomic_exchange(...) SIM_WRITE(__atomic_exchange(__VA_ARGS__))
#define __atomic_compare_exchange(...) SIM_WRITE(__atomic_compare_exchange(__VA_ARGS__))
#define __atomic_test_and_set(...) SIM_WRITE(__atomic_test_and_set(__VA_ARGS__))
#define __atomic_clear(...) SIM_WRITE(__atomic_clear(__VA_ARGS__))
#define __atomic_fetch_add(...) SIM_WRITE(__atomic_fetch_add(__VA_ARGS__))
#define __atomic_fetch_sub(...) SIM_WRITE(__atomic_fetch_sub(__VA_ARGS__))
#define __atomic_fetch_and(...) SIM_WRITE(__atomic_fetch_and(__VA_ARGS__))
#define __atomic_fetch_or(...) SIM_WRITE(__atomic_fetch_or(__VA_ARGS__))
#define __atomic_fetch_xor(...) SIM_WRITE(__atomic_fetch_xor(__VA_ARGS__))

#define __c11_atomic_load(...) SIM_READ(__c11_atomic_load(__VA_ARGS__))
#define __c11_atomic_store(...) SIM_WRITE(__c11_atomic_store(__VA_ARGS__))
#define __c11_atomic_exchange(...) SIM_WRITE(__c11_atomic_exchange(__VA_ARGS__))
#define __c11_atomic_compare_exchange_strong(...)                                                  \
    SIM_WRITE(__c11_atomic_compare_exchange_strong(__VA_ARGS__))
#define __c11_atomic_compare_exchange_weak(...)                                                    \
    SIM_WRITE(__c11_atomic_compare_exchange_weak(__VA_ARGS__))
#define __c11_atomic_fetch_add(...) SIM_WRITE(__c11_atomic_fetch_add(__VA_ARGS__))
#define __c11_atomic_fetch_sub(...) SIM_WRITE(__c11_atomic_fetch_sub(__VA_ARGS__))
#define __c11_atomic_fetch_and(...) SIM_WRITE(__c11_atomic_fetch_and(__VA_ARGS__))
#define __c11_atomic_fetch_or(...) SIM_WRITE(__c11_atomic_fetch_or(__VA_ARGS__))
#define __c11_atomic_fetch_xor(...) SIM_WRITE(__c11_atomic_fetch_xor(__VA_ARGS__))

#endif
