/* ln P and ln Q. With D = x^a e^-x / Gamma(a + 1), each method but the first gives the ratio of the
 * smaller tail to D, which cannot underflow. Every loop runs until its terms stop mattering, and
 * is used only where that takes a few dozen of them. */
#include "gamma_tail.h"

#include "gamma.h"
#include "gamma_coefficients.h"
#include "likelihood.h"

static const double NEGLIGIBLE = 0x1p-54;

double bf_gamma_peak(double a) {
    if (a >= 16) return bf_log_poisson_peak(a);
    /* Below that it calls tgamma, which costs as much as a whole tail. */
    double product = 1, rest = a;
    for (; rest > 1; rest--) product *= rest;
    return a * log(a) - a - (log(product) + rest * BF_HORNER(rest - 0.5, LOG_FACTORIAL));
}

double bf_log_factorial_over(double a, double peak) {
    return a < 1 ? BF_HORNER(a - 0.5, LOG_FACTORIAL) : log(a) - 1 - peak / a;
}

/* DLMF 8.7.1. Both parts of ln P are proportional to a, so it stays accurate as P nears 1. */
static bf_gamma_tail small_shape(double a, double peak, double x) {
    double power = -x, sum = power / (a + 1);
    for (double n = 2; fabs(power) > NEGLIGIBLE * fabs(sum); n++) {
        power *= -x / n;
        sum += power / (a + n);
    }
    double log_p = a * (log(x) - bf_log_factorial_over(a, peak)) + log1p(a * sum);
    return (bf_gamma_tail){.upper = false, .log = log_p, .slope = a * exp(-x) / (1 + a * sum)};
}

/* P / D, by DLMF 8.11.4. */
static double lower_series(double a, double x) {
    double term = 1, sum = 1;
    for (double n = 1; term > NEGLIGIBLE * sum; n++) {
        term *= x / (a + n);
        sum += term;
    }
    return sum;
}

/* a D / Q, by the even part of the continued fraction DLMF 8.9.2, scaled to start at 1. Successive
 * convergents differ by `gap` over the product of their denominators. */
static double upper_fraction(double a, double x) {
    double first = x - a + 1, scale = 1 / first;
    double top = 1, old_top = 1, bottom = 1, old_bottom = 0, gap = 1;
    for (double n = 1; fabs(gap) > NEGLIGIBLE * top * old_bottom; n++) {
        double above = n * (a - n) * scale * scale, beside = 1 + 2 * n * scale;
        double new_top = beside * top + above * old_top;
        double new_bottom = beside * bottom + above * old_bottom;
        old_top = top, top = new_top;
        old_bottom = bottom, bottom = new_bottom;
        gap *= above;
    }
    return first * (top / bottom);
}

/* The smaller tail over D, by Temme's uniform expansion (DLMF 8.12.3-4) with drop = a eta^2 / 2.
 * Its double series is gathered into powers of eta, whose coefficients obey
 * b_n = TEMME[n] + (n + 2) b_(n + 2) / a. Then Gamma(a) is Stirling's formula times 1 + b_1 / a. */
static double uniform_expansion(double a, double drop, bool upper) {
    const double half_pi = 1.5707963267948966, inverse = 1 / a;
    double eta = (upper ? 1 : -1) * sqrt(2 * drop * inverse), square = eta * eta;
    double b_even = 0, b_odd = 0, even = 0, odd = 0;
    for (int n = BF_TERMS(TEMME) - 2; n >= 0; n -= 2) {
        b_even = TEMME[n] + (n + 2) * inverse * b_even;
        b_odd = TEMME[n + 1] + (n + 3) * inverse * b_odd;
        even = even * square + b_even;
        odd = odd * square + b_odd;
    }
    double r = sqrt(drop), series = even + eta * odd;
    double scaled_erfc = BF_HORNER((r - 4) / (r + 4), SCALED_ERFC) / (1 + 2 * r);
    return scaled_erfc * sqrt(half_pi * a) * (1 + b_odd * inverse) + (upper ? series : -series);
}

static bool within_a_factor_of_3(double a, double x) { return fabs(x - a) < 0.5 * (x + a); }

/* x - a - a ln(x / a), which is how far ln D lies below its peak. */
static double drop_from_peak(double a, double x) {
    if (within_a_factor_of_3(a, x)) {
        /* ln(x / a) = 2 atanh s, whose first term cancels on paper. */
        double s = (x - a) / (x + a), square = s * s;
        return s * (x - a - 2 * a * square * BF_HORNER(square, ATANH_EXCESS));
    }
    return x - a - a * (isnormal(x / a) ? log(x / a) : log(x) - log(a));
}

bf_gamma_tail bf_gamma_tail_at(double a, double peak, double x) {
    /* Q is small here even for x < a, and the fraction would be slow. */
    if (a < 1 && x < 2) return small_shape(a, peak, x);
    double drop = drop_from_peak(a, x), slope;
    bool upper = x >= a + 1;
    if (a >= 16 && within_a_factor_of_3(a, x)) {
        /* The series and the fraction would need some sqrt(a) terms. */
        upper = x >= a;
        slope = a / uniform_expansion(a, drop, upper);
    } else {
        slope = upper ? upper_fraction(a, x) : a / lower_series(a, x);
    }
    return (bf_gamma_tail){.upper = upper, .log = peak + log(a / slope) - drop, .slope = slope};
}

static double log_tail(double a, double x, bool upper) {
    if (x == 0) return upper ? 0 : -INFINITY;
    if (x == INFINITY) return upper ? -INFINITY : 0;
    bf_gamma_tail tail = bf_gamma_tail_at(a, bf_gamma_peak(a), x);
    return tail.upper == upper ? tail.log : bf_log_complement(tail.log);
}

double bf_log_gammainc(double a, double x) { return log_tail(a, x, false); }
double bf_log_gammaincc(double a, double x) { return log_tail(a, x, true); }
