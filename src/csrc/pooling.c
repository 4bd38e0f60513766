/* Chooses which neighbouring bins share a background. docs/methods.md gives the reasons. */
#include <math.h>
#include <stdlib.h>

#include "change_points.h"
#include "pooled.h"

/* A pool aims at TARGET_SCALE times the fifth root of all off counts. Each pool biases the source
 * by about 1 / M^2 of its own error, so more pools must each be larger. */
#define TARGET_SCALE 2.0
/* The ln L that an edge must gain: in the off counts alone; in the on counts, to mark a feature;
 * and in the off counts at such a mark. */
#define OFF_PENALTY 5.0
#define ON_PENALTY 5.0
#define MARKED_PENALTY 2.0

/* Roughness is tested as a scatter of this relative variance against none. A run must gain
 * ROUGH_PENALTY in ln L, of which no one bin gives more than ROUGH_CAP. */
#define ROUGH_VARIANCE 0.15
#define ROUGH_PENALTY 7.0
#define ROUGH_CAP 2.0
#define ROUGH_COST_PER_BIN 0.005
/* Rough bins are summed to this multiple of the target, at the level of ROUGH_REACH each side. */
#define ROUGH_TARGET 1.5
enum { ROUGH_REACH = 16 };

typedef struct {
    const double *n_on, *n_off, *shape;
    uint8_t *role;
    double *level, *penalty;
    uint32_t *previous;
    double target;
} run;

static run from(run r, size_t start) {
    r.n_on += start, r.n_off += start, r.shape += start, r.role += start, r.level += start;
    return r;
}

static double sum(const double *values, size_t start, size_t stop) {
    double total = 0;
    for (size_t k = start; k < stop; k++) total += values[k];
    return total;
}

/* An edge may lie midway between counts, or hard against a bin with several. One right beside a
 * lone count would make the pools follow the noise. */
static void allow_edges(size_t bins, const double *counts, double cost, double *penalty) {
    size_t last = bins;
    for (size_t k = 0; k < bins; k++) {
        penalty[k] = k && (counts[k] > 2 || counts[k - 1] > 2) ? cost : INFINITY;
        if (counts[k] == 0) continue;
        if (last < bins) penalty[(last + k + 1) / 2] = cost;
        last = k;
    }
}

/* Cuts a block into pools of equal exposure, whatever the counts within it do, and leaves its
 * counts per exposure in `level`. */
static void cut_evenly(run r, size_t start, size_t stop) {
    const double counts = sum(r.n_off, start, stop), exposure = sum(r.shape, start, stop);
    const double size = exposure / fmax(1, round(counts / r.target));
    double before = 0, last = -1;
    for (size_t k = start; k < stop; before += r.shape[k++]) {
        double pool = floor((before + 0.5 * r.shape[k]) / size);
        if (pool != last) r.role[k] = BF_STARTS_POOL;
        last = pool;
        r.level[k] = (counts + 0.5) / exposure;
    }
}

/* Turns each step in the level into a geometric ramp between the middles of the pools beside it. */
static void ramp_levels(run r, size_t bins) {
    double last_middle = 0, last_level = r.level[0];
    for (size_t start = 0, stop; start < bins; start = stop) {
        stop = bf_pool_end(r.role, start, bins);
        const double middle = 0.5 * (double)(start + stop - 1), level = r.level[stop - 1];
        for (size_t k = (size_t)last_middle + 1; level != last_level && (double)k < middle; k++)
            r.level[k] = level * pow(last_level / level, (middle - (double)k) / (middle - last_middle));
        last_middle = middle, last_level = level;
    }
}

static double on_rate(run r, size_t stop) {
    return sum(r.n_on, r.previous[stop], stop) / sum(r.shape, r.previous[stop], stop);
}

/* A line in the on counts may be the background's, so its edges need less proof in the off counts.
 * The steps of a slope are not marked: they fall where the noise puts them. */
static void mark_peaks(run r, size_t bins) {
    for (size_t after = bins, stop, start; (stop = r.previous[after]); after = stop)
        if ((start = r.previous[stop]) && on_rate(r, stop) > fmax(on_rate(r, start), on_rate(r, after)))
            r.penalty[start] = r.penalty[stop] = MARKED_PENALTY;
}

static void pool_smooth(run r, size_t bins) {
    allow_edges(bins, r.n_on, ON_PENALTY, r.penalty);
    bf_change_points(bins, r.n_on, r.shape, r.penalty, ON_PENALTY, r.previous);
    allow_edges(bins, r.n_off, OFF_PENALTY, r.penalty);
    mark_peaks(r, bins);
    bf_change_points(bins, r.n_off, r.shape, r.penalty, OFF_PENALTY, r.previous);
    for (size_t stop = bins; stop; stop = r.previous[stop]) cut_evenly(r, r.previous[stop], stop);
    ramp_levels(r, bins);
}

static void sum_rough(run r, size_t bins) {
    const double target = ROUGH_TARGET * r.target;
    for (size_t k = 0; k < bins; k++) r.level[k] = 1;
    for (size_t k = 0; k < bins;) {
        size_t start = k > ROUGH_REACH ? k - ROUGH_REACH : 0;
        size_t stop = k + ROUGH_REACH < bins ? k + ROUGH_REACH : bins;
        /* Capped, so that a few bright bins do not leave the faint ones on their own. */
        double counts = 1;
        for (size_t j = start; j < stop; j++) counts += fmin(r.n_off[j], target);
        r.role[k] = BF_STARTS_SUMMED_POOL;
        k += (size_t)fmin(fmax(1, round(target * (double)(stop - start) / counts)), ROUGH_REACH);
    }
}

/* The ln L gained by calling bin k rough, from its share of the counts of it and its neighbours.
 * It is halved, because these triples overlap. */
static double roughness(run r, size_t k, size_t bins) {
    double counts = k && k + 1 < bins ? sum(r.n_off, k - 1, k + 2) : 0;
    if (counts < 2) return -ROUGH_COST_PER_BIN;
    double beside = r.shape[k - 1] + r.shape[k + 1], exposure = beside + r.shape[k];
    double expected = counts * r.shape[k] / exposure, miss = r.n_off[k] - expected;
    double chi_square = miss * miss / (expected * beside / exposure);
    double dispersion = 1 + ROUGH_VARIANCE * (counts - 1) / 3;
    double gain = 0.25 * (chi_square * (1 - 1 / dispersion) - log(dispersion));
    return fmin(gain, ROUGH_CAP) - ROUGH_COST_PER_BIN;
}

/* Marks the rough runs with the best total gain, by dynamic programming over two states. */
static void find_rough(run r, size_t bins, uint8_t *is_rough) {
    enum { SMOOTH_FOLLOWS_ROUGH = 1, ROUGH_FOLLOWS_ROUGH = 2 };
    double lead = -INFINITY; /* of the best path that ends rough over the best that ends smooth */
    for (size_t k = 0; k < bins; k++) {
        is_rough[k] = (uint8_t)((lead > 0 ? SMOOTH_FOLLOWS_ROUGH : 0) |
                                (lead > -ROUGH_PENALTY ? ROUGH_FOLLOWS_ROUGH : 0));
        lead = fmax(lead, -ROUGH_PENALTY) + roughness(r, k, bins) - fmax(lead, 0);
    }
    bool rough = lead > 0;
    for (size_t k = bins; k--;) {
        bool before = is_rough[k] & (rough ? ROUGH_FOLLOWS_ROUGH : SMOOTH_FOLLOWS_ROUGH);
        is_rough[k] = rough;
        rough = before;
    }
}

static void pool_segment(run r, size_t bins, uint8_t *is_rough) {
    r.target = TARGET_SCALE * pow(fmax(1, sum(r.n_off, 0, bins)), 0.2);
    find_rough(r, bins, is_rough);
    for (size_t start = 0, stop = 0; start < bins; start = stop) {
        while (stop < bins && is_rough[stop] == is_rough[start]) stop++;
        (is_rough[start] ? sum_rough : pool_smooth)(from(r, start), stop - start);
    }
}

bf_status bf_choose_pools(size_t bins, const double *n_on, const double *n_off,
                          const double *shape, uint8_t *role, double *level) {
    run all = {n_on, n_off, shape, role, level, malloc(bins * sizeof(double)),
               malloc((bins + 1) * sizeof(uint32_t)), 0};
    uint8_t *is_rough = malloc(bins);
    bool allocated = all.penalty && all.previous && is_rough;
    for (size_t start = 0, stop; allocated && start < bins; start = stop) {
        stop = bf_pool_end(role, start, bins);
        pool_segment(from(all, start), stop - start, is_rough);
    }
    free(all.penalty);
    free(all.previous);
    free(is_rough);
    return allocated ? BF_OK : BF_NO_MEMORY;
}
