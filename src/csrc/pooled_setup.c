/* Lays out the pooled likelihood for given pools. */
#include <math.h>

#include "memory.h"
#include "pooled.h"

#define LOG_ROOT_TWO_PI 0.9189385332046727
/* Added to a pool's off counts where the prior's scale is evaluated, to keep that smooth. */
#define SCALE_COUNTS 0.25
/* Added to them where they estimate the background's variance: the Jeffreys posterior mean. */
#define LEVEL_COUNTS 0.5
/* The marginal of a pool's sums exceeds their saturated likelihood by less than this over 1 + M.
 * A scan of N to 1e5, M to 100 and alpha to 1e6 found 0.203. */
#define HEADROOM 0.3

typedef struct {
    const double *n_on, *n_off, *alpha, *weight;
} data;

static void set_term(bf_shifted_block *blocks, size_t index, double y, double shift,
                     double reference) {
    bf_shifted_block *block = &blocks[index / BF_WIDEST];
    block->y[index % BF_WIDEST] = y;
    block->shift[index % BF_WIDEST] = shift;
    block->reference[index % BF_WIDEST] = reference;
    block->inverse_reference[index % BF_WIDEST] = reference > 0 ? 1 / reference : 0;
}

/* Sets the terms sum y ln[(mu + c) / (sum mu + sum c)] of a pool with counts n and m. Returns what
 * to add to them for a ceiling of 0, which the sums' marginal and they cannot pass together. */
static double divide_counts(bf_pooled *like, size_t number, const data *d, double n, double m) {
    const bf_span span = like->span[number];
    double total_y = 0, total_shift = 0, total_reference = 0, deficit = 0;
    for (size_t k = span.start; k < span.start + span.size; k++) {
        double shift = d->alpha[k] * (1 + d->alpha[k]) * d->weight[k] * (m + LEVEL_COUNTS);
        double net = d->n_on[k] - d->alpha[k] * d->n_off[k], reference = shift + fmax(net, 0);
        set_term(like->bin_terms, k, net + shift, shift, reference);
        total_y += net + shift;
        total_shift += shift;
        total_reference += reference;
        deficit += fmax(-net, 0);
    }
    set_term(like->pool_terms, number, total_y, total_shift, total_reference);
    if (deficit == 0) return 0;
    /* Each share is at least c / (S + C), with S the sum of mu, so the terms are at most deficit
     * times ln[(S + C) / total_reference]. The marginal is below Poisson(n | some mean above S),
     * and the best mean for the two together solves a quadratic. */
    double half = 0.5 * (n + deficit - total_shift), product = n * total_shift;
    double larger = fabs(half) + sqrt(half * half + product);
    double mean = half < 0 ? product / larger : larger;
    double on_drop = n > 0 ? n * (log(mean / n) - (mean / n - 1)) : -mean;
    return -(on_drop + deficit * log((mean + total_shift) / total_reference));
}

/* Writes the pool's summed counts and its alpha to `sums`, which has three rows of all pools. */
static void set_pool(bf_pooled *like, size_t number, const data *d, bool divided, double *sums) {
    const bf_span span = like->span[number];
    double n = 0, m = 0, alpha = 0;
    for (size_t k = span.start; k < span.start + span.size; k++) {
        like->pool_of_bin[k] = (uint32_t)number;
        n += d->n_on[k];
        m += d->n_off[k];
        /* Weighting by the counts keeps alpha M unbiased even if the background follows alpha. */
        alpha += d->alpha[k] * (d->n_off[k] + LEVEL_COUNTS * d->weight[k]);
    }
    alpha /= m + LEVEL_COUNTS;
    sums[number] = n;
    sums[like->pools + number] = m;
    sums[2 * like->pools + number] = alpha;
    bf_totals_block *block = &like->totals[number / BF_WIDEST];
    block->n[number % BF_WIDEST] = n;
    block->m[number % BF_WIDEST] = m + SCALE_COUNTS;
    block->inverse_p[number % BF_WIDEST] = (1 + alpha) / alpha;

    /* The Jeffreys marginal is conditional on M: restore Gamma(M + 1/2) / M!, and db = dt / (1 + A). */
    double on_peak = bf_log_poisson_peak(n), off_peak = bf_log_poisson_peak(m);
    double restored = (m > 0 ? m * log1p(0.5 / m) : 0) - 0.5 + 0.5 * log((1 + alpha) / (m + 0.5)) +
                      off_peak - bf_log_poisson_peak(m + 0.5) - LOG_ROOT_TWO_PI;
    double ceiling = on_peak + off_peak + HEADROOM / (1 + m);
    if (divided) ceiling -= divide_counts(like, number, d, n, m);
    like->head.constant += ceiling;
    like->offset += restored - ceiling;
}

static bf_pooled *allocate(size_t bins, const uint8_t *role) {
    size_t pools = 0, singles = 0;
    bool divided = false;
    for (size_t start = 0, stop; start < bins; start = stop, pools++) {
        stop = bf_pool_end(role, start, bins);
        singles += stop - start == 1;
        divided |= stop - start > 1 && role[start] == BF_STARTS_POOL;
    }
    const size_t padded_pools = bf_round_up(pools, BF_WIDEST), pool_blocks = padded_pools / BF_WIDEST;
    const size_t padded_bins = bf_round_up(bins, 2 * BF_WIDEST);
    const size_t span_bytes = padded_pools * sizeof(bf_span);
    const size_t index_bytes = padded_bins * sizeof(uint32_t);
    const size_t totals_bytes = pool_blocks * sizeof(bf_totals_block);
    const size_t term_blocks = divided ? pool_blocks + padded_bins / BF_WIDEST : 0;
    char *rest;
    bf_pooled *like = bf_likelihood_allocate(
        BF_POOLED, bins, sizeof *like,
        span_bytes + index_bytes + totals_bytes + term_blocks * sizeof(bf_shifted_block), &rest);
    if (!like) return NULL;
    like->head.scratch = 2 * padded_pools;
    like->singles = singles;
    like->pools = pools;
    like->span = bf_carve(&rest, span_bytes);
    like->pool_of_bin = bf_carve(&rest, index_bytes);
    like->totals = bf_carve(&rest, totals_bytes);
    if (divided) {
        like->pool_terms = (void *)rest;
        like->bin_terms = like->pool_terms + pool_blocks;
    }
    /* With these totals, padding has a scale of 1. */
    bf_totals_block *last = &like->totals[pool_blocks - 1];
    for (size_t lane = 0; lane < BF_WIDEST; lane++) last->m[lane] = last->inverse_p[lane] = 1;
    return like;
}

bf_likelihood *bf_pooled_new(size_t bins, const double *n_on, const double *n_off,
                             const double *alpha, const double *weight, const uint8_t *role,
                             const bf_jacobi_rule *rule) {
    const data d = {n_on, n_off, alpha, weight};
    bf_pooled *like = allocate(bins, role);
    double *sums = like ? malloc(3 * like->pools * sizeof *sums) : NULL;
    if (sums) {
        size_t next_single = 0, next_other = like->singles, pools = like->pools;
        for (size_t start = 0, stop; start < bins; start = stop) {
            stop = bf_pool_end(role, start, bins);
            size_t number = stop - start == 1 ? next_single++ : next_other++;
            like->span[number] = (bf_span){(uint32_t)start, (uint32_t)(stop - start)};
            set_pool(like, number, &d, stop - start > 1 && role[start] == BF_STARTS_POOL, sums);
        }
        like->head.inner = bf_marginal_new(pools, sums, sums + pools, sums + 2 * pools, 0.5, 0, rule);
        free(sums);
    }
    if (!like || !like->head.inner) {
        free(like);
        return NULL;
    }
    like->offset += like->head.inner->constant;
    return &like->head;
}
