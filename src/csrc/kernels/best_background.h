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

/* With x = mu / p, the best t = (1 + alpha) b solves t^2 - (n + m - x) t - m x = 0. This form of
 * the root does not cancel. */
INLINE vec best_total(vec n, vec m, vec x) {
    vec half_sum = 0.5 * (n + m - x), mx = m * x;
    vec larger = vabs(half_sum) + vsqrt(half_sum * half_sum + mx);
    return choose(less(half_sum, splat(0)), mx / larger, larger);
}

INLINE best_background find_best_background(const bf_onoff_block *block, size_t lane, vec mu) {
    const vec zero = {0};
    vec n = load(block->n + lane), m = load(block->m + lane), p = load(block->p + lane);
    vec x = mu * load(block->inverse_p + lane);
    vec t = vmax(n - x, zero), off_scale = load(block->off_scale + lane), off_height = zero;
    vmask has_off = less(zero, m);
    if (any(has_off)) {
        t = best_total(n, m, x);
        off_height = m * log_minus_tangent(t * off_scale);
    }
    vec minus_b = -t * off_scale, on_mean = mu + p * t;
    vec on_height = n * log_minus_tangent(on_mean * load(block->on_scale + lane));
    return (best_background){p * t, on_mean, on_height + choose(has_off, off_height, minus_b)};
}
