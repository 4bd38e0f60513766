#include "kernels.h"

void bf_log_sum_exp(const bf_summands *summands, double *out) {
    bf_kernels->log_sum->log_sum_exp(summands, out);
}

bf_log_sum bf_log_sum_of(const bf_summands *summands) { return bf_kernels->log_sum->of(summands); }

bf_log_sum bf_log_sum_merge(bf_log_sum a, bf_log_sum b) { return bf_kernels->log_sum->merge(a, b); }
