from libc.string cimport memset


cdef extern from "rate.h" nogil:
    ctypedef struct bf_rate:
        double n, r, background, shape, rate, low, high

    ctypedef struct bf_rate_rules:
        c.bf_jacobi_rule plain, origin, background

    ctypedef struct bf_rate_state:
        pass

    ctypedef enum bf_rate_summary:
        BF_LOGPDF
        BF_LOGCDF
        BF_LOGSF
        BF_PPF
        BF_ISF
        BF_MOMENTS
        BF_MODE
        BF_HPD
        BF_TURNS
        BF_EVIDENCE

    enum:
        BF_MOST_RESULTS

    void bf_rate_summarise(
        const bf_rate *source, const bf_rate_rules *rules, bf_rate_summary summary,
        double argument, bf_rate_state *state, double *results
    )


# Each summary's code, and how many results it has.
cdef dict RATE_SUMMARIES = {
    "logpdf": (BF_LOGPDF, 1), "logcdf": (BF_LOGCDF, 1), "logsf": (BF_LOGSF, 1), "ppf": (BF_PPF, 1),
    "isf": (BF_ISF, 1), "moments": (BF_MOMENTS, 2), "mode": (BF_MODE, 1), "hpd": (BF_HPD, 2),
    "turns": (BF_TURNS, 4), "evidence": (BF_EVIDENCE, 4),
}


cdef inline double current(cnp.broadcast inputs, int column) noexcept nogil:
    return (<double *>cnp.PyArray_MultiIter_DATA(inputs, column))[0]


cdef class RateSummariser:
    """Summaries of source posteriors that share their quadrature rules."""

    cdef bf_rate_rules rules

    def __cinit__(self, plain, origin, background):
        self.rules.plain = as_rule(plain)
        self.rules.origin = as_rule(origin)
        self.rules.background = as_rule(background)

    def allocate(self, str summary, tuple shape):
        """Return an array with one row of the given shape for each result of `summary`."""
        return numpy.empty((RATE_SUMMARIES[summary][1],) + shape)

    def fill(self, str summary, tuple columns, out, Py_ssize_t start, Py_ssize_t stop):
        """Fill flat positions `start` to `stop` of each row of `out`.

        `columns` are arrays that broadcast: the fields of `bf_rate`, and then the argument.
        """
        cdef bf_rate_summary code = RATE_SUMMARIES[summary][0]
        cdef Py_ssize_t k, row, rows = RATE_SUMMARIES[summary][1]
        if len(columns) != 8 or not all([is_plain(x, cnp.NPY_DOUBLE) for x in columns]):
            raise TypeError("expected eight plain arrays of doubles")
        cdef cnp.broadcast inputs = numpy.broadcast(*columns)
        cdef Py_ssize_t size = cnp.PyArray_MultiIter_SIZE(inputs)
        cdef double *target = <double *>checked_doubles(out, rows * size)
        cdef double results[BF_MOST_RESULTS]
        cdef bf_rate source
        cdef bf_rate_state state
        if not 0 <= start < size:
            return
        memset(&state, 0, sizeof(state))
        memset(results, 0, sizeof(results))
        cnp.PyArray_MultiIter_GOTO1D(inputs, start)
        with nogil:
            for k in range(start, min(stop, size)):
                source = bf_rate(
                    current(inputs, 0), current(inputs, 1), current(inputs, 2), current(inputs, 3),
                    current(inputs, 4), current(inputs, 5), current(inputs, 6)
                )
                bf_rate_summarise(&source, &self.rules, code, current(inputs, 7), &state, results)
                for row in range(rows):
                    target[row * size + k] = results[row]
                cnp.PyArray_MultiIter_NEXT(inputs)
