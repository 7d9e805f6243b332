/* Numbers and pointers in memory, of which only the size is known. They need not be aligned. */
#ifndef ASYNCRT_BASE_SCALAR_H
#define ASYNCRT_BASE_SCALAR_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef union {
    unsigned char bytes[sizeof(long double)];
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float single;
    double twice;
    long double extended;
    const char *pointer;
} scalar;

static inline scalar scalar_load(const void *bytes, size_t size)
{
    scalar value = {{0}};
    memcpy(&value, bytes, size);
    return value;
}

static inline uint64_t scalar_unsigned(const void *bytes, size_t size)
{
    scalar value = scalar_load(bytes, size);
    return size == 1 ? value.u8 : size == 2 ? value.u16 : size == 4 ? value.u32 : value.u64;
}

static inline int64_t scalar_signed(const void *bytes, size_t size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((scalar_unsigned(bytes, size) ^ sign) - sign);
}

static inline long double scalar_real(const void *bytes, size_t size)
{
    scalar value = scalar_load(bytes, size);
    return size == sizeof(float)    ? value.single
           : size == sizeof(double) ? value.twice
                                    : value.extended;
}

static inline scalar scalar_of_integer(uint64_t bits, size_t size)
{
    return size == 1   ? (scalar){.u8 = (uint8_t)bits}
           : size == 2 ? (scalar){.u16 = (uint16_t)bits}
           : size == 4 ? (scalar){.u32 = (uint32_t)bits}
                       : (scalar){.u64 = bits};
}

/** As strtod(), rounding once, to the type of that size. */
static inline scalar scalar_parse_real(const char *text, char **end, size_t size)
{
    scalar value = {{0}};
    if (size == sizeof(float))
        value.single = strtof(text, end);
    else if (size == sizeof(double))
        value.twice = strtod(text, end);
    else
        value.extended = strtold(text, end);
    return value;
}

#endif
