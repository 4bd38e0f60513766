/* Allocation on cache-line boundaries, so that no vector load straddles two lines. */
#pragma once

#include <stdlib.h>

enum { BF_CACHE_LINE = 64 };

static inline size_t bf_round_up(size_t count, size_t multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

static inline void *bf_allocate(size_t bytes) {
    return aligned_alloc(BF_CACHE_LINE, bf_round_up(bytes, BF_CACHE_LINE));
}

/* Hands out the next `bytes` of a block and keeps the rest aligned. */
static inline void *bf_carve(char **rest, size_t bytes) {
    void *part = *rest;
    *rest += bf_round_up(bytes, BF_CACHE_LINE);
    return part;
}
