cdef extern from "gamma.h" nogil:
    double bf_log_gammainc(double a, double x)
    double bf_log_gammaincc(double a, double x)
    double bf_gammaincinv(double a, double p)
    double bf_gammainccinv(double a, double q)
    double bf_log_gammainc_inv(double a, double log_p)
    double bf_log_gammaincc_inv(double a, double log_q)


cdef extern from "log_sum.h" nogil:
    ctypedef struct bf_log_sum:
        double peak, rest

    ctypedef struct bf_strided:
        const double *data
        ptrdiff_t outer, term, inner

    ctypedef struct bf_summands:
        ptrdiff_t outer, terms, inner
        bf_strided x, weights

    void bf_log_sum_exp(const bf_summands *summands, double *out)
    bf_log_sum bf_log_sum_of(const bf_summands *summands)
    bf_log_sum bf_log_sum_merge(bf_log_sum a, bf_log_sum b)
