/* From parameters to expected counts and ln L, a few points at a time. */
#include <math.h>

#include "kernels.h"
#include "memory.h"

static bf_status add_log_likelihood(const bf_likelihood *like, const double *mu, double *total) {
    double value;
    bf_status status = bf_likelihood_evaluate(like, mu, &value, NULL);
    if (status == BF_NO_MEMORY) return status;
    /* Valid parameters give an invalid mu only by overflow, and no data are that bright. */
    *total += status == BF_OK ? value + bf_likelihood_constant(like) : -INFINITY;
    return BF_OK;
}

bf_status bf_spectrum_evaluate(const bf_model *model, const bf_response *response,
                               const bf_likelihood *like, const double *parameters, size_t width,
                               size_t points, double *out) {
    const size_t batch = points < BF_FOLD_BATCH ? points : BF_FOLD_BATCH;
    const size_t energies = model->energies, bins = response->bins;
    const size_t stack_size = model->depth * model->pieces;
    double *stack = bf_allocate((stack_size + batch * (energies + bins)) * sizeof(double));
    if (!stack) return BF_NO_MEMORY;
    double *flux = stack + stack_size, *mu = flux + batch * energies;
    bf_status status = BF_OK;
    for (size_t first = 0; first < points && status == BF_OK; first += batch) {
        size_t count = points - first < batch ? points - first : batch;
        for (size_t t = 0; t < count; t++)
            bf_kernels->model(model, parameters + (first + t) * width, stack, flux + t * energies);
        bf_kernels->fold(response, flux, energies, count, like ? mu : out + first * bins);
        for (size_t t = 0; like && t < count && status == BF_OK; t++)
            status = add_log_likelihood(like, mu + t * bins, out + first + t);
    }
    free(stack);
    return status;
}
