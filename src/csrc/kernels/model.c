/* Spectral shapes, integrated over pieces of energy bins, and their sums and products. */
#include "kernels.h"
#include "vector_math.h"

/* Parameters: index, norm, pivot. Table: the middle and the half-width of each piece in ln E. */
static void power_law(const double *parameters, const double *table, size_t pieces, double *out) {
    const double slope = 1 - parameters[0], offset = -slope * log(parameters[2]);
    const double scale = parameters[1] * parameters[2], square = slope * slope;
    const double *middle = table, *half_width = table + pieces;
    /* A difference of two powers would cancel in narrow bins, and be 0 / 0 at index 1. This is
     * the series of 2 sinh(slope h) / slope, good to 2e-13 while |slope h| < NARROW. */
    const double NARROW = 1. / 32,
                 series[] = {2 * scale, scale * square / 3, scale * square * square / 60};
    vec widest = splat(0);
    for (size_t panel = 0; panel < pieces; panel += BF_PANEL)
        FOR_UNROLLED(size_t v = 0; v < BF_PANEL / LANES; v++) {
            size_t k = panel + v * LANES;
            vec h = load(half_width + k);
            widest = vmax(widest, h);
            store(out + k, vexp(slope * load(middle + k) + offset) *
                               (h * (series[0] + h * h * (series[1] + h * h * series[2]))));
        }
    if (!any(less(splat(NARROW), fabs(slope) * widest))) return;
    for (size_t k = 0; k < pieces; k += LANES) {
        vec centre = slope * load(middle + k) + offset, half = slope * load(half_width + k);
        vmask wide = less(splat(NARROW), vabs(half));
        if (!any(wide)) continue;
        vec integral = scale / slope * (vexp(centre + half) - vexp(centre - half));
        store(out + k, choose(wide, integral, load(out + k)));
    }
}

/* Parameter: the column density. Table: the cross-section at each piece's two Gauss points. */
static void absorption(const double *parameters, const double *table, size_t pieces, double *out) {
    const double column = parameters[0];
    for (size_t k = 0; k < pieces; k += LANES)
        store(out + k,
              0.5 * (vexp(-column * load(table + k)) + vexp(-column * load(table + pieces + k))));
}

static void combine(bf_operation operation, double *left, const double *right, size_t pieces) {
    for (size_t k = 0; k < pieces; k += LANES) {
        vec a = load(left + k), b = load(right + k);
        store(left + k, operation == BF_ADD ? a + b : a * b);
    }
}

void KERNEL(model)(const bf_model *model, const double *parameters, double *stack, double *flux) {
    const size_t pieces = model->pieces;
    double *next = stack;
    for (const bf_step *step = model->step; step < model->step + model->steps; step++) {
        const double *own = parameters + step->first_parameter;
        switch (step->operation) {
        case BF_POWER_LAW: power_law(own, step->table, pieces, next); break;
        case BF_ABSORPTION: absorption(own, step->table, pieces, next); break;
        case BF_ADD:
        case BF_MULTIPLY:
            next -= 2 * pieces;
            combine(step->operation, next, next + pieces, pieces);
            break;
        }
        next += pieces;
    }
    for (size_t k = 0; k < model->extra_pieces; k++)
        stack[model->owner[k]] += stack[model->energies + k];
    for (size_t k = 0; k < model->energies; k += LANES)
        store(flux + k, load(stack + k) * load(model->area + k));
}
