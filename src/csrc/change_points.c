#include "change_points.h"

#include <math.h>

/* Only so many starts of the last block are followed, which makes the time linear. The newest are
 * spared, because a short block has not yet had the data to prove itself. */
enum { CANDIDATES = 24, SPARED = 8 };

typedef struct {
    uint32_t start;
    double before, counts, exposure, score;
} candidate;

static size_t worst_of(const candidate *open, size_t count) {
    size_t worst = 0;
    for (size_t k = 1; k < count; k++)
        if (open[k].score < open[worst].score) worst = k;
    return worst;
}

void bf_change_points(size_t bins, const double *counts, const double *exposure,
                      const double *penalty, double largest_penalty, uint32_t *previous) {
    candidate open[CANDIDATES] = {0};
    size_t count = 1;
    double new_counts = 0, new_exposure = 0;
    for (size_t stop = 1; stop <= bins; stop++) {
        new_counts += counts[stop - 1];
        new_exposure += exposure[stop - 1];
        if (stop < bins && isinf(penalty[stop])) continue;
        const candidate *best = open;
        for (candidate *c = open; c < open + count; c++) {
            c->counts += new_counts;
            c->exposure += new_exposure;
            c->score = c->before + (c->counts > 0 ? c->counts * log(c->counts / c->exposure) : 0);
            if (c->score > best->score) best = c;
        }
        new_counts = new_exposure = 0;
        previous[stop] = best->start;
        if (stop == bins) return;

        /* A start that trails by a whole penalty can never win (Killick et al. 2012). Scores are
         * kept relative to the best, so that they do not grow along the spectrum. */
        const double top = best->score;
        const size_t dropped = count == CANDIDATES ? worst_of(open, count - SPARED) : count;
        size_t kept = 0;
        for (size_t k = 0; k < count; k++) {
            open[k].before -= top;
            if (k != dropped && open[k].score >= top - largest_penalty) open[kept++] = open[k];
        }
        open[kept] = (candidate){.start = (uint32_t)stop, .before = -penalty[stop]};
        count = kept + 1;
    }
}
