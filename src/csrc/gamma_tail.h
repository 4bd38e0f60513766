/* What the incomplete gamma functions share with their inverses. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* One of P and Q, chosen so that its logarithm also gives the other without loss. */
typedef struct {
    bool upper;
    double log, slope; /* slope is |d log / d ln x|. */
} bf_gamma_tail;

/* ln(a^a e^-a / Gamma(a + 1)): the `peak` below, which a search computes only once. */
double bf_gamma_peak(double a);

/* For finite x > 0. */
bf_gamma_tail bf_gamma_tail_at(double a, double peak, double x);

/* ln Gamma(1 + a) / a, accurate also as a goes to 0. */
double bf_log_factorial_over(double a, double peak);

/* ln(1 - e^x) for x <= 0. */
static inline double bf_log_complement(double x) {
    return x > -0.7 ? log(-expm1(x)) : log1p(-exp(x));
}

/* For an even number of terms, with the even and the odd powers in chains of their own. */
static inline double bf_horner(double x, const double *coefficients, int terms) {
    double square = x * x, even = coefficients[terms - 2], odd = coefficients[terms - 1];
    for (int k = terms - 4; k >= 0; k -= 2) {
        even = even * square + coefficients[k];
        odd = odd * square + coefficients[k + 1];
    }
    return even + x * odd;
}
#define BF_TERMS(table) ((int)(sizeof(table) / sizeof(double)))
#define BF_HORNER(x, table) bf_horner(x, table, BF_TERMS(table))
