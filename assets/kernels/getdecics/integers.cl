// Arithmetic on the integers of K, with components of 64 bits. Products wrap on overflow, so a
// polynomial's value comes out right whenever the value itself fits.

typedef struct {
    uint64 x, y;
} Element;

FUNCTION Element widened(int2 a) {
    Element wide = {(uint64)(int64)a.x, (uint64)(int64)a.y};
    return wide;
}

// Returns a + factor b.
FUNCTION Element plus(Element a, int factor, Element b) {
    Element sum = {a.x + (uint64)(int64)factor * b.x, a.y + (uint64)(int64)factor * b.y};
    return sum;
}

FUNCTION Element times(GLOBAL const Parameters *parameters, Element a, Element b) {
    uint64 yy = a.y * b.y, norm = (uint64)(int64)(int)parameters->w_norm;
    Element product = {a.x * b.x - yy * norm, a.x * b.y + a.y * b.x + yy * (uint64)(int64)parameters->w_trace};
    return product;
}

FUNCTION int64 trace(GLOBAL const Parameters *parameters, Element a) {
    return (int64)(2 * a.x + a.y * (uint64)(int64)parameters->w_trace);
}

// Returns the trace of a times the conjugate of b.
FUNCTION int64 trace_with(GLOBAL const Parameters *parameters, Element a, Element b) {
    Element conjugate = {b.x + b.y * (uint64)(int64)parameters->w_trace, 0 - b.y};
    return trace(parameters, times(parameters, a, conjugate));
}

// Returns |disc K|.
FUNCTION int64 absolute_discriminant(GLOBAL const Parameters *parameters) {
    int64 discriminant = parameters->w_trace * parameters->w_trace - 4 * (int64)(int)parameters->w_norm;
    return ABSOLUTE_64(discriminant);
}

FUNCTION bool is_within(int64 value, int64 bound) {
    return -bound <= value && value <= bound;
}

// Converts a double that is not negative, given as its bits, to a float. The result is too small by
// at most two rounding errors. It is capped at 2^126, and is 0 for a double below 2^-126.
FUNCTION float single(int64 bits) {
    int64 shifted = (bits >> 29) - ((int64)(1023 - 127) << 23);
    return BITS_FLOAT((uint)(shifted < 1 << 23 ? 0 : shifted > 253 << 23 ? 253 << 23 : shifted));
}

// Writes an element as p + q tau, and returns p in x and q in y. p errs by at most one rounding,
// and q by three.
FUNCTION float2 parts(GLOBAL const Parameters *parameters, Element a) {
    float2 both;
    both.x = (float)trace(parameters, a) * 0.5f;
    both.y = (float)(int64)a.y * parameters->half_root_d;
    return both;
}

// Compares |a| in both embeddings with `bounds`. Returns 1 if both are within their bounds, -1 if
// one is not, and 0 if single precision cannot tell. A size errs by less than 10 roundings of |p| +
// |q|, and a bound by at most 2 roundings of itself.
FUNCTION int compare_sizes(GLOBAL const Parameters *parameters, Element a, GLOBAL const int64 *bounds) {
    float2 z = parts(parameters, a);
    int verdict = 1;
    UNROLL for (int k = 0; k < 2; k++) {
        float size = parameters->tau_squared > 0.0f ? fabs(k == 0 ? z.x + z.y : z.x - z.y)
                                                    : sqrt(z.x * z.x + z.y * z.y);
        float bound = single(bounds[k]), margin = 16.0f * UNIT * (fabs(z.x) + fabs(z.y) + bound);
        verdict = min(verdict, size < bound - margin ? 1 : size > bound + margin ? -1 : 0);
    }
    return verdict;
}
