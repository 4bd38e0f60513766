#include <math.h>

#include "likelihood.h"
#include "memory.h"

void bf_onoff_block_set(bf_onoff_block *block, size_t lane, size_t bin, double n, double m,
                        double alpha, double weight) {
    block->bin[lane] = (uint32_t)bin;
    block->weight[lane] = weight;
    block->n[lane] = n;
    block->m[lane] = m;
    block->p[lane] = alpha / (1 + alpha);
    block->inverse_p[lane] = (1 + alpha) / alpha;
    block->on_scale[lane] = 1 / n;
    block->off_scale[lane] = 1 / ((1 + alpha) * (m > 0 ? m : 1));
}

static void set(bf_profile *like, size_t slot, size_t k, const double *n_on, const double *n_off,
                const double *alpha, double weight) {
    bf_onoff_block_set(&like->block[slot / BF_WIDEST], slot % BF_WIDEST, k, n_on[k], n_off[k],
                       alpha[k], weight);
}

bf_likelihood *bf_profile_new(size_t bins, const double *n_on, const double *n_off,
                              const double *alpha) {
    size_t filled = 0;
    for (size_t k = 0; k < bins; k++) filled += n_on[k] > 0;
    size_t blocks = (filled + BF_WIDEST - 1) / BF_WIDEST;
    size_t block_bytes = blocks * sizeof(bf_onoff_block);
    size_t flag_bytes = bf_round_up(bins, BF_WIDEST) * sizeof(double);
    char *rest;
    bf_profile *like =
        bf_likelihood_allocate(BF_PROFILE, bins, sizeof *like, block_bytes + flag_bytes, &rest);
    if (!like) return NULL;
    like->blocks = blocks;
    like->block = bf_carve(&rest, block_bytes);
    like->is_empty = bf_carve(&rest, flag_bytes);
    for (size_t k = 0; k < bins; k++) {
        like->head.constant += bf_log_poisson_peak(n_on[k]) + bf_log_poisson_peak(n_off[k]);
        like->is_empty[k] = n_on[k] == 0;
        if (n_on[k] == 0) like->empty_height -= n_off[k] * log1p(alpha[k]);
    }
    /* Bins without off counts go together, because a vector of them takes a short cut. */
    size_t slot = 0, last = 0;
    for (int has_off = 0; has_off < 2; has_off++)
        for (size_t k = 0; k < bins; k++)
            if (n_on[k] > 0 && (n_off[k] > 0) == has_off)
                set(like, slot++, last = k, n_on, n_off, alpha, 1);
    while (slot % BF_WIDEST) set(like, slot++, last, n_on, n_off, alpha, 0);
    return &like->head;
}
