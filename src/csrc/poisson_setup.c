#include <math.h>

#include "likelihood.h"

bf_likelihood *bf_poisson_new(size_t bins, const double *n, const double *background) {
    size_t blocks = (bins + BF_WIDEST - 1) / BF_WIDEST;
    char *rest;
    bf_poisson *like =
        bf_likelihood_allocate(BF_POISSON, bins, sizeof *like, blocks * sizeof *like->block, &rest);
    if (!like) return NULL;
    like->block = (void *)rest;
    for (size_t k = 0; k < bins; k++) {
        bf_poisson_block *block = &like->block[k / BF_WIDEST];
        size_t lane = k % BF_WIDEST;
        block->n[lane] = n[k];
        block->shifted_inverse_n[lane] = ldexp(1, BF_RATIO_SHIFT) / fmax(n[k], 1);
        block->background[lane] = background[k];
        like->head.constant += bf_log_poisson_peak(n[k]);
    }
    return &like->head;
}
