/* The background b that maximises Poisson(n | mu + alpha b) Poisson(m | b). It gives the profile
 * likelihood, and the point about which the marginal is integrated at high counts. */
#pragma once

#include "likelihood.h"
#include "vector_math.h"

typedef struct {
    vec on_background; /* alpha b */
    vec on_mean;       /* mu + alpha b */
    vec log_height;    /* of the product, less its value at means of n and m; -W / 2 */
} best_background;

/* ln Poisson(n | n ratio) - ln Poisson(n | n). Where n = 0, `ratio` is the mean itself. */
INLINE vec poisson_drop(vec n, vec ratio) {
    return choose(equal(n, splat(0)), -ratio, n * log_minus_tangent(ratio));
}

INLINE best_background find_best_background(const bf_onoff_block *block, size_t lane, vec mu) {
    vec n = load(block->n + lane), m = load(block->m + lane);
    /* t = (1 + alpha) b solves t^2 - (n + m - x) t - m x = 0, in the form that does not cancel. */
    vec x = mu * load(block->inverse_p + lane);
    vec half_sum = 0.5 * (n + m - x), mx = m * x;
    vec larger = vabs(half_sum) + vsqrt(half_sum * half_sum + mx);
    vec t = choose(less(half_sum, splat(0)), mx / larger, larger);
    best_background best = {.on_background = load(block->p + lane) * t};
    best.on_mean = mu + best.on_background;
    best.log_height = poisson_drop(n, best.on_mean * load(block->on_scale + lane)) +
                      poisson_drop(m, t * load(block->off_scale + lane));
    return best;
}
