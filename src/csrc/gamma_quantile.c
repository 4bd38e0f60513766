/* The inverses of P and Q: a guess, then steps in ln x, in which ln P and ln Q are concave. The
 * steps are of sixth order, so one or two usually do. */
#include "gamma.h"
#include "gamma_coefficients.h"
#include "gamma_tail.h"

/* Wilson and Hilferty: the cube root of x is nearly normal. */
static double central_guess(double a, double log_p, double log_q) {
    double t = sqrt(-2 * (log_p < log_q ? log_p : log_q));
    double z = copysign(t - BF_HORNER(1 / sqrt(t), NORMAL_SHORTFALL), log_p - log_q);
    double spread = 1 / (3 * sqrt(a)), root = 1 + spread * (z - spread);
    return a * root * root * root;
}

/* Iterates Q = a D / (x - a + 1), the first convergent of the continued fraction. */
static double far_guess(double a, double peak, double log_q) {
    double x = 2 * a + 1 - log_q;
    for (int pass = 0; pass < 2; pass++)
        x = fmax(a + 1, a + a * log(x / a) + peak - log_q + log(a / (x - a + 1)));
    return x;
}

/* The change of ln x that changes the log tail g by `miss`, where g' = slope: the Taylor series of
 * g, reverted. With v = g'' / g' = a - x - g', every derivative follows from the one before. Here
 * v_k is the k-th derivative of v, and c_k that of g over k! g', in units of Newton's step. */
static double reverted_step(double a, double x, double miss, double newton) {
    double x1 = x * newton, x2 = x1 * newton, x3 = x2 * newton, x4 = x3 * newton;
    double v0 = (a - x) * newton - miss, v1 = -x2 - miss * v0;
    double b2 = v0 * v0 + v1, v2 = -x3 - miss * b2;
    double b3 = v0 * (b2 + 2 * v1) + v2, v3 = -x4 - miss * b3;
    double b4 = v0 * (b3 + 3 * v2) + 3 * v1 * b2 + v3;
    double c2 = v0 / 2, c3 = b2 * (1. / 6), c4 = b3 * (1. / 24), c5 = b4 * (1. / 120);
    double square = c2 * c2; /* Abramowitz and Stegun 3.6.25. */
    return newton * (1 - c2 + (2 * square - c3) + (5 * c2 * (c3 - square) - c4) +
                     (6 * c2 * c4 + 3 * c3 * c3 + 7 * square * (2 * square - 3 * c3) - c5));
}

static double refine(double a, double peak, double log_p, double log_q, double x) {
    enum { GIVE_UP = 50 };
    const double curvature = 1 + sqrt(a); /* About the largest |g'' / g'|. */
    for (int pass = 0; pass < GIVE_UP; pass++) {
        bf_gamma_tail tail = bf_gamma_tail_at(a, peak, x);
        double miss = (tail.upper ? log_q : log_p) - tail.log;
        double newton = miss / (tail.upper ? -tail.slope : tail.slope);
        double reach = fabs(newton) * curvature;
        /* A large miss would magnify the rounding of v, which cancels in the deep tails. */
        bool close = reach < 0.5 && fabs(miss) < 2;
        x *= exp(close ? reverted_step(a, x, miss, newton) : newton);
        if (close ? reach < 0.006 : reach * fabs(newton) < 1e-16) return x;
    }
    return NAN;
}

static double quantile(double a, double log_p, double log_q) {
    if (log_p == -INFINITY) return 0;
    if (log_q < -1e40) return -log_q; /* The next term, a ln x, is lost in rounding. */
    double peak = bf_gamma_peak(a);
    /* The root of P = x^a / Gamma(a + 1), which is low by a relative x / (a + 1). */
    double least = exp(log_p / a + bf_log_factorial_over(a, peak)), share = least / (a + 1), x;
    if (least < 1e-17) return least;
    if (share < (a < 1 ? 0.4 : 0.15)) x = least / (1 - share);
    else if (a < 0.5 || -log_q > 3 * a + 3) x = far_guess(a, peak, log_q);
    else x = central_guess(a, log_p, log_q);
    return refine(a, peak, log_p, log_q, x);
}

double bf_gammaincinv(double a, double p) { return quantile(a, log(p), log1p(-p)); }
double bf_gammainccinv(double a, double q) { return quantile(a, log1p(-q), log(q)); }

double bf_log_gammainc_inv(double a, double log_p) {
    return quantile(a, log_p, bf_log_complement(log_p));
}

double bf_log_gammaincc_inv(double a, double log_q) {
    return quantile(a, bf_log_complement(log_q), log_q);
}
