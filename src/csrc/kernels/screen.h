/* A test, at two integer operations a vector, that every mu is from +0 to BF_LARGEST_MU. */
#pragma once

#include "kernels.h"
#include "vector.h"

/* Non-negative doubles order as their bits do, so a top bit appears for anything else. */
INLINE void screen(vbits *seen, vec mu) {
    *seen |= (vbits)mu | ((vbits)splat(BF_LARGEST_MU) - (vbits)mu);
}

INLINE bool saw_odd_value(vbits seen) {
    uint64_t all = 0;
    EACH_LANE(lane) all |= seen[lane];
    return all >> 63;
}
