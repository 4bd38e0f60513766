/* The likelihood with each bin's background at its best value: -W / 2. */
#include "best_background.h"
#include "screen.h"

double KERNEL(profile)(const bf_likelihood *head, const double *mu, double *gradient) {
    const bf_onoff_block *blocks = ((const bf_profile *)head)->block;
    const size_t bins = head->bins;
    const vec zero = {0};
    vec total = zero;
    vbits seen = {0};
    for (size_t k = 0; k < bins; k += LANES) {
        const bf_onoff_block *block = &blocks[k / BF_WIDEST];
        size_t lane = k % BF_WIDEST;
        vec source = load_up_to(mu + k, bins - k);
        screen(&seen, source);
        best_background best = find_best_background(block, lane, source);
        total += best.log_height;
        if (gradient) {
            /* The background is at a maximum, so its own change adds nothing to the slope. */
            vec n = load(block->n + lane);
            store_up_to(gradient + k, choose(equal(n, zero), zero, n / best.on_mean) - 1, bins - k);
        }
    }
    return saw_odd_value(seen) ? NAN : sum_lanes(total);
}
