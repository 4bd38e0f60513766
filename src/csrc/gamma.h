/* The regularised incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x), and their inverses.
 *
 * They trust a to be from 1e-10 to 1e15, x from 0 to infinity and probabilities from 0 to 1. */
#pragma once

double bf_log_gammainc(double a, double x);
double bf_log_gammaincc(double a, double x);

/* Each returns x, or NaN if the search for it did not converge. */
double bf_gammaincinv(double a, double p);
double bf_gammainccinv(double a, double q);
double bf_log_gammainc_inv(double a, double log_p);
double bf_log_gammaincc_inv(double a, double log_q);
