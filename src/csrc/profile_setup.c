#include "likelihood.h"

void bf_onoff_block_set(bf_onoff_block *block, size_t lane, double n, double m, double alpha) {
    block->n[lane] = n;
    block->m[lane] = m;
    block->p[lane] = alpha / (1 + alpha);
    block->inverse_p[lane] = (1 + alpha) / alpha;
    block->on_scale[lane] = 1 / (n > 0 ? n : 1);
    block->off_scale[lane] = 1 / ((1 + alpha) * (m > 0 ? m : 1));
}

bf_likelihood *bf_profile_new(size_t bins, const double *n_on, const double *n_off,
                              const double *alpha) {
    size_t blocks = (bins + BF_WIDEST - 1) / BF_WIDEST;
    char *rest;
    bf_profile *like = bf_likelihood_allocate(BF_PROFILE, bins, sizeof *like,
                                              blocks * sizeof *like->block, &rest);
    if (!like) return NULL;
    like->block = (void *)rest;
    for (size_t k = 0; k < bins; k++) {
        bf_onoff_block_set(&like->block[k / BF_WIDEST], k % BF_WIDEST, n_on[k], n_off[k], alpha[k]);
        like->head.constant += bf_log_poisson_peak(n_on[k]) + bf_log_poisson_peak(n_off[k]);
    }
    return &like->head;
}
