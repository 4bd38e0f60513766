/* Spectral shapes, integrated over pieces of energy bins, and their sums and products. */
#include "kernels.h"
#include "vector_math.h"

/* Parameters: index, norm, pivot. Table: the middle and the half-width of each piece in ln E. */
static void power_law(const double *parameters, const double *table, size_t pieces, double *out) {
    static const double sinh_series[] = {2, 2. / 6, 2. / 120, 2. / 5040, 2. / 362880};
    const double slope = 1 - parameters[0], log_pivot = log(parameters[2]);
    const double scale = parameters[1] * parameters[2];
    for (size_t k = 0; k < pieces; k += LANES) {
        vec middle = slope * (load(table + k) - log_pivot), half_width = load(table + pieces + k);
        vec half = slope * half_width;
        /* A difference of two powers would cancel in narrow bins, and be 0 / 0 at index 1. */
        vec integral = vexp(middle) * half_width * POLYNOMIAL(half * half, sinh_series);
        vmask wide = less(splat(0.125), vabs(half));
        if (any(wide))
            integral = choose(wide, (vexp(middle + half) - vexp(middle - half)) / slope, integral);
        store(out + k, scale * integral);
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
