/* The on/off likelihood with each bin's background integrated out under a gamma prior. */
#include "marginal_few.h"
#include "marginal_many.h"
#include "screen.h"

/* Every bin without many counts has a term -mu, and an empty one has no other. */
INLINE vec linear_terms(const bf_marginal *like, const double *mu, bool has_many, vbits *seen) {
    const size_t bins = like->head.bins;
    vec sum[CHAINS] = {0};
    size_t k = 0;
    for (; k + CHAINS * LANES <= bins; k += CHAINS * LANES) EACH_CHAIN(c) {
        vec source = load(mu + k + c * LANES);
        screen(seen, source);
        sum[c] -= has_many ? source * load(like->is_few + k + c * LANES) : source;
    }
    for (; k < bins; k += LANES) {
        vec source = load_up_to(mu + k, bins - k);
        screen(seen, source);
        sum[0] -= has_many ? source * load(like->is_few + k) : source;
    }
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

INLINE vec sum_few(const bf_marginal *like, const double *mu, double *gradient) {
    product total = empty_product();
    for (size_t g = 0; g < like->few_groups; g++)
        for (size_t lane = 0; lane < BF_GROUP; lane += CHAINS * LANES)
            few_counts(&like->few[g], lane, like->range[g], mu, &total, gradient);
    return log_product(total);
}

static vec sum_many(const bf_marginal *like, const double *mu, double *gradient) {
    product total = empty_product();
    vec sum = splat(0);
    for (const bf_many_block *block = like->many; block < like->many + like->many_blocks; block++)
        for (size_t lane = 0; lane < BF_WIDEST; lane += LANES) {
            estimate bin = many_counts(like, block, lane, gather(mu, block->bin + lane));
            vec factor = bin.on_mean * bin.z1, weight = load(block->weight + lane);
            sum += weight * bin.log_height;
            multiply(&total, choose(equal(weight, splat(0)), splat(1), factor));
            if (gradient) {
                vec slope = (load(block->saddle.n + lane) + 1) * bin.z0 / factor - 1;
                scatter(gradient, block->bin + lane, slope);
            }
        }
    return sum + log_product(total);
}

double KERNEL(marginal)(const bf_likelihood *head, const double *mu, double *gradient) {
    const bf_marginal *like = (const bf_marginal *)head;
    vbits seen = {0};
    vec total = like->many_blocks ? linear_terms(like, mu, true, &seen)
                                  : linear_terms(like, mu, false, &seen);
    if (saw_odd_value(seen)) return NAN;
    if (gradient) {
        for (size_t k = 0; k < head->bins; k += LANES)
            store_up_to(gradient + k, splat(-1), head->bins - k);
        total += sum_few(like, mu, gradient);
    } else {
        total += sum_few(like, mu, NULL);
    }
    if (like->many_blocks) total += sum_many(like, mu, gradient);
    return sum_lanes(total);
}
