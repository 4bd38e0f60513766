import os


def instruction_sets():
    """Return the instruction sets that this processor can run, slowest first."""
    names = []
    while c.bf_variant_name(len(names)) != NULL:
        names.append(c.bf_variant_name(len(names)).decode())
    return tuple(names)


def instruction_set():
    """Return the instruction set in use: the fastest, unless BAYES_FAST_SIMD names another."""
    return chosen_set


cdef str chosen_set = os.environ.get("BAYES_FAST_SIMD") or list(instruction_sets()).pop()
if chosen_set not in instruction_sets():
    raise ImportError(
        f"BAYES_FAST_SIMD is {chosen_set!r}, but this processor runs only "
        + ", ".join(instruction_sets())
    )
c.bf_use_variant(instruction_sets().index(chosen_set))
