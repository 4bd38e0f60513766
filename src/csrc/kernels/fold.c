/* The product of a response with one flux vector or several, accumulated in doubles. */
#include "kernels.h"
#include "vector.h"

/* A tile of STRIP vectors of rows by TILE_POINTS points fills about half the registers. */
enum { STRIP = 2, TILE_POINTS = LANES == 8 ? 8 : 4, PANEL_VECTORS = BF_PANEL / LANES };

INLINE vec load_block(const bf_response *response, bool single, size_t block, size_t row) {
    size_t at = block * BF_PANEL + row;
    return single ? load_floats((const float *)response->blocks + at)
                  : load((const double *)response->blocks + at);
}

/* Negative elements of a response can make a channel's sum negative; it is then taken as 0. */
INLINE void write_rows(const bf_response *response, size_t row, vec sum, double *mu) {
    vec counts = vmax(splat(0), sum * load(response->exposure + row));
    if (row + LANES <= response->rows) scatter(mu, response->bin + row, counts);
    else
        for (size_t k = row; k < response->rows; k++) mu[response->bin[k]] = counts[k - row];
}

/* One point is limited by memory, so several columns are in flight at once. */
INLINE void fold_one(const bf_response *response, bool single, const double *flux, double *mu) {
    enum { COLUMNS = LANES / 2 };
    for (size_t panel = 0; panel * BF_PANEL < response->rows; panel++) {
        vec sum[COLUMNS][PANEL_VECTORS] = {0};
        size_t block = response->panel_start[panel], stop = response->panel_start[panel + 1];
        for (; block + COLUMNS <= stop; block += COLUMNS)
            FOR_UNROLLED(size_t c = 0; c < COLUMNS; c++)
                FOR_UNROLLED(size_t v = 0; v < PANEL_VECTORS; v++)
                    sum[c][v] += load_block(response, single, block + c, v * LANES) *
                                 flux[response->column[block + c]];
        for (; block < stop; block++)
            FOR_UNROLLED(size_t v = 0; v < PANEL_VECTORS; v++)
                sum[0][v] +=
                    load_block(response, single, block, v * LANES) * flux[response->column[block]];
        FOR_UNROLLED(size_t v = 0; v < PANEL_VECTORS; v++) {
            FOR_UNROLLED(size_t c = 1; c < COLUMNS; c++) sum[0][v] += sum[c][v];
            write_rows(response, panel * BF_PANEL + v * LANES, sum[0][v], mu);
        }
    }
}

/* Several points are limited by arithmetic, since each element loaded serves them all. */
INLINE void fold_tile(const bf_response *response, bool single, size_t row, const double *flux,
                      size_t energies, double *mu) {
    vec sum[TILE_POINTS][STRIP] = {0};
    const uint32_t *start = response->panel_start + row / BF_PANEL;
    for (size_t block = start[0]; block < start[1]; block++) {
        const double *column = flux + response->column[block];
        FOR_UNROLLED(size_t v = 0; v < STRIP; v++) {
            vec elements = load_block(response, single, block, row % BF_PANEL + v * LANES);
            FOR_UNROLLED(size_t t = 0; t < TILE_POINTS; t++)
                sum[t][v] += elements * column[t * energies];
        }
    }
    FOR_UNROLLED(size_t t = 0; t < TILE_POINTS; t++)
        FOR_UNROLLED(size_t v = 0; v < STRIP; v++)
            write_rows(response, row + v * LANES, sum[t][v], mu + t * response->bins);
}

INLINE void fold_rows(const bf_response *response, bool single, const double *flux, size_t energies,
                      size_t points, double *mu) {
    const size_t tiled = points - points % TILE_POINTS;
    for (size_t row = 0; tiled && row < response->rows; row += STRIP * LANES)
        for (size_t t = 0; t < tiled; t += TILE_POINTS)
            fold_tile(response, single, row, flux + t * energies, energies,
                      mu + t * response->bins);
    for (size_t t = tiled; t < points; t++)
        fold_one(response, single, flux + t * energies, mu + t * response->bins);
}

static double dot(const double *a, const double *b, size_t length) {
    vec sum[PANEL_VECTORS] = {0};
    for (size_t k = 0; k < length; k += BF_PANEL)
        FOR_UNROLLED(size_t v = 0; v < PANEL_VECTORS; v++)
            sum[v] += load(a + k + v * LANES) * load(b + k + v * LANES);
    FOR_UNROLLED(size_t v = 1; v < PANEL_VECTORS; v++) sum[0] += sum[v];
    return sum_lanes(sum[0]);
}

void KERNEL(fold)(const bf_response *response, const double *flux, size_t energies, size_t points,
                  double *mu) {
    memset(mu, 0, points * response->bins * sizeof *mu);
    if (response->single_precision) fold_rows(response, true, flux, energies, points, mu);
    else fold_rows(response, false, flux, energies, points, mu);
    for (size_t t = 0; response->merged && t < points; t++)
        mu[t * response->bins + response->merged_bin] =
            dot(response->merged, flux + t * energies, energies);
}
