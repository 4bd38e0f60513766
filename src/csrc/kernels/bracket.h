/* A bracket that makes any iteration for a root in s >= 0 converge. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    double low, high;
    int steps;
} bracket;

/* The double halfway between the ends in their order, so that 64 halvings exhaust any range. */
static inline double halfway(bracket b) {
    uint64_t low, high;
    memcpy(&low, &b.low, sizeof low);
    memcpy(&high, &b.high, sizeof high);
    low += (high - low) / 2;
    memcpy(&b.low, &low, sizeof low);
    return b.low;
}

/* Records on which side of *s the root lies, and moves *s to `proposal` if that is safe. Returns
 * false, with *s unmoved, when no double is left between the ends. */
static inline bool narrow(bracket *b, double *s, bool root_is_below, double proposal) {
    enum { PATIENCE = 16 };
    *(root_is_below ? &b->high : &b->low) = *s;
    if (halfway(*b) == b->low) return false;
    if (!(proposal > b->low && proposal < b->high))
        proposal = isinf(b->high) ? 2 * b->low + 1 : (b->low + b->high) / 2;
    bool is_slow = ++b->steps > PATIENCE && b->steps % 2;
    *s = !is_slow && proposal > b->low && proposal < b->high ? proposal : halfway(*b);
    return true;
}
