from libc.math cimport isnan

cimport bayes_fast._core.c_special as c_special

ctypedef double (*gamma_kernel)(double, double) noexcept nogil


cdef gamma_kernel gamma_kernel_named(str name) except NULL:
    if name == "log_gammainc":
        return c_special.bf_log_gammainc
    if name == "log_gammaincc":
        return c_special.bf_log_gammaincc
    if name == "gammaincinv":
        return c_special.bf_gammaincinv
    if name == "gammainccinv":
        return c_special.bf_gammainccinv
    if name == "log_gammainc_inv":
        return c_special.bf_log_gammainc_inv
    if name == "log_gammaincc_inv":
        return c_special.bf_log_gammaincc_inv
    raise ValueError(f"there is no function {name}")


cdef inline double converged(gamma_kernel kernel, double a, double argument) except? -1 nogil:
    cdef double value = kernel(a, argument)
    if isnan(value):
        with gil:
            raise ArithmeticError(f"no convergence for a = {a!r} at {argument!r}")
    return value


def gamma_function(str name, a, argument):
    """Apply a function of gamma.h to two valid floats, or to two plain arrays that broadcast."""
    cdef gamma_kernel kernel = gamma_kernel_named(name)
    if not cnp.PyArray_Check(a):
        return converged(kernel, a, argument)
    checked_doubles(a, a.size)
    checked_doubles(argument, argument.size)
    cdef cnp.broadcast pairs = cnp.PyArray_MultiIterNew2(a, argument)
    values = numpy.empty(pairs.shape)
    cdef double *out = doubles(values)
    cdef Py_ssize_t k, size = values.size
    with nogil:
        for k in range(size):
            out[k] = converged(
                kernel,
                (<double *>cnp.PyArray_MultiIter_DATA(pairs, 0))[0],
                (<double *>cnp.PyArray_MultiIter_DATA(pairs, 1))[0],
            )
            cnp.PyArray_MultiIter_NEXT(pairs)
    return values if values.ndim else out[0]


cdef c_special.bf_strided as_strided(cnp.ndarray array, cnp.ndarray like) except *:
    if not (
        cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISBEHAVED_RO(array)
        and cnp.PyArray_NDIM(array) == 3
        and cnp.PyArray_SAMESHAPE(array, like)
    ):
        raise ValueError("expected aligned, native doubles of one shape, with three axes")
    cdef cnp.npy_intp *strides = cnp.PyArray_STRIDES(array)
    cdef cnp.npy_intp size = sizeof(double)
    return c_special.bf_strided(
        doubles(array), strides[0] // size, strides[1] // size, strides[2] // size
    )


cdef c_special.bf_summands as_summands(cnp.ndarray x, cnp.ndarray weights) except *:
    cdef c_special.bf_summands summands
    summands.x = as_strided(x, x)
    summands.weights = c_special.bf_strided(NULL, 0, 0, 0)
    if weights is not None:
        summands.weights = as_strided(weights, x)
    summands.outer, summands.terms, summands.inner = x.shape[0], x.shape[1], x.shape[2]
    return summands


def log_sum_exp(cnp.ndarray x not None, weights):
    """Sum over the middle of three axes into a flat array. None means an invalid value."""
    cdef c_special.bf_summands summands = as_summands(x, weights)
    cdef cnp.npy_intp k, size = summands.outer * summands.inner
    values = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, False)
    cdef double *out = doubles(values)
    if <size_t>cnp.PyArray_SIZE(x) < GIL_FREE_WORK:
        c_special.bf_log_sum_exp(&summands, out)
    else:
        with nogil:
            c_special.bf_log_sum_exp(&summands, out)
    for k in range(size):
        if isnan(out[k]):
            return None
    return values


def log_sum(cnp.ndarray x not None, weights):
    """Return (peak, rest) for the shape (1, terms, 1). A rest of NaN means an invalid value."""
    cdef c_special.bf_summands summands = as_summands(x, weights)
    if summands.outer != 1 or summands.inner != 1:
        raise ValueError("expected the terms of one sum")
    cdef c_special.bf_log_sum total
    if <size_t>summands.terms < GIL_FREE_WORK:
        total = c_special.bf_log_sum_of(&summands)
    else:
        with nogil:
            total = c_special.bf_log_sum_of(&summands)
    return total.peak, total.rest


def merge_log_sums(a, b):
    cdef c_special.bf_log_sum total, other
    total.peak, total.rest = a
    other.peak, other.rest = b
    total = c_special.bf_log_sum_merge(total, other)
    return total.peak, total.rest
