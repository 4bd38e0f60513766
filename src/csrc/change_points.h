/* Where a rate of counts changes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Bayesian blocks (Scargle et al. 2013, ApJ 764, 167): the runs of constant counts per exposure
 * that maximise the Poisson ln L less the penalties of their edges. penalty[k], for 0 < k < bins,
 * is the cost of an edge before bin k, and infinity forbids one.
 *
 * previous[k], for 0 < k <= bins, becomes the start of the block that ends before bin k, so
 * following it from previous[bins] to 0 gives the edges. */
void bf_change_points(size_t bins, const double *counts, const double *exposure,
                      const double *penalty, double largest_penalty, uint32_t *previous);
