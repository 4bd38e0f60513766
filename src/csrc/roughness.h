/* Where neighbouring bins do not share a background. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sets is_rough[k] to 1 in runs whose counts per exposure scatter more than Poisson noise does. */
void bf_find_rough(size_t bins, const double *counts, const double *exposure, uint8_t *is_rough);
