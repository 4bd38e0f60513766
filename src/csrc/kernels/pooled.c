/* The on/off likelihood in which neighbouring bins share a background that is integrated out. */
#include "pooled.h"
#include "best_background.h"
#include "screen.h"

static void sum_pools(const bf_pooled *like, const double *mu, double *sums) {
    memset(sums, 0, like->pools * sizeof *sums);
    for (const bf_span *span = like->span; span < like->span + like->spans; span++) {
        const double *next = mu + span->start;
        size_t left = span->size;
        vec part = splat(0);
        for (; left > LANES; left -= LANES, next += LANES) part += load(next);
        sums[span->pool] += sum_lanes(part + load_first(next, left));
    }
}

/* The log of each prior's scale, which cancels the dependence on mu of the width of the
 * background's peak. Left in, that would bias the source a little in every pool. */
static vec prior_scales(const bf_pooled *like, const double *sums, double *slopes) {
    product squares = empty_product();
    for (size_t k = 0; k < like->pools; k += LANES) {
        const bf_totals_block *block = &like->totals[k / BF_WIDEST];
        size_t lane = k % BF_WIDEST;
        vec n = load(block->n + lane), m = load(block->m + lane);
        vec inverse_p = load(block->inverse_p + lane);
        vec x = load_up_to(sums + k, like->pools - k) * inverse_p;
        vec t = best_total(n, m, x), inverse = 1 / (t * (x + t));
        vec rho = t * t * inverse, inverse_t = (x + t) * inverse, on_curvature = n * rho * rho;
        multiply(&squares, (m + on_curvature) * inverse_t);
        if (slopes) {
            vec share = on_curvature / (m + on_curvature);
            vec slope = share * inverse_t * inverse_p * (0.5 - share * (1 - rho) - rho);
            store(slopes + k, load_up_to(slopes + k, like->pools - k) + slope);
        }
    }
    return 0.5 * log_product(squares);
}

/* Sums terms, and adds `sign` times their slopes to any `slopes`. A term without a shift, which
 * is padding or belongs to no divided pool, is 0. */
INLINE vec shifted_terms(const bf_shifted_block *blocks, size_t count, const double *mu,
                         double sign, double *slopes) {
    vec total = splat(0);
    for (size_t k = 0; k < count; k += LANES) {
        const bf_shifted_block *block = &blocks[k / BF_WIDEST];
        size_t lane = k % BF_WIDEST;
        vec y = load(block->y + lane), reference = load(block->reference + lane);
        vec mean = load_up_to(mu + k, count - k) + load(block->shift + lane);
        vec x = mean * load(block->inverse_reference + lane);
        total += y * vlog(x) - reference * (x - 1);
        if (slopes) {
            vec slope = choose(equal(reference, splat(0)), splat(0), sign * y / mean);
            store_up_to(slopes + k, load_up_to(slopes + k, count - k) + slope, count - k);
        }
    }
    return total;
}

double KERNEL(pooled)(const bf_likelihood *head, const double *mu, double *gradient,
                      double *scratch) {
    const bf_pooled *like = (const bf_pooled *)head;
    const size_t bins = head->bins;
    vbits seen = {0};
    for (size_t k = 0; k < bins; k += LANES) screen(&seen, load_up_to(mu + k, bins - k));
    if (saw_odd_value(seen)) return NAN;

    if (like->spans) sum_pools(like, mu, scratch);
    const double *sums = like->spans ? scratch : mu;
    double *slopes = gradient ? scratch + head->scratch / 2 : NULL;
    const double value = KERNEL(marginal_of_valid)(head->inner, sums, slopes);
    vec total = prior_scales(like, sums, slopes);
    if (like->pool_terms) total -= shifted_terms(like->pool_terms, like->pools, sums, -1, slopes);
    for (size_t k = 0; gradient && k < bins; k += LANES)
        store_up_to(gradient + k, gather(slopes, like->pool_of_bin + k), bins - k);
    if (like->bin_terms) total += shifted_terms(like->bin_terms, bins, mu, 1, gradient);
    return value + sum_lanes(total);
}
