// Decides in integers whether each borderline point is a candidate, as `A3A4Bounds::admits_a4`
// does. One thread takes each point. The few points for which 64 bits or single precision do not
// suffice are left to the host.

// The same test as `Quintic::has_small_roots`. If it holds, the traces of the power sums up to s9
// fit 64 bits.
FUNCTION bool has_small_roots(GLOBAL const Parameters *parameters, const Element *a) {
    int64 power = 1;
    bool is_small = true;
    UNROLL for (int k = 1; k <= 5; k++) {
        int64 x = (int64)a[k].x, y = (int64)a[k].y;
        power *= 42;
        is_small = is_small && ABSOLUTE_64(x) + ABSOLUTE_64(y) * (int64)parameters->w_size <= power;
    }
    return is_small;
}

// Converts a double, which is whole and is given as its bits, to an integer. The result is capped
// at 2^63 - 1.
FUNCTION int64 whole_of(int64 bits) {
    int shift = (int)(bits >> 52) - 1075;
    int64 mantissa = (bits & (((int64)1 << 52) - 1)) | (int64)1 << 52;
    return shift > 10 ? (int64)(~(uint64)0 >> 1) : shift >= 0 ? mantissa << shift : mantissa >> min(-shift, 63);
}

// Returns 1 if the point is a candidate, -1 if it is not, and 0 if the host must decide.
FUNCTION int decide(GLOBAL const Parameters *parameters, GLOBAL const Pair *pair, int2 a3, int2 a4) {
    Element zero = {0, 0}, s[10];
    Element a[6] = {zero, widened(pair->a1), widened(pair->a2), widened(a3), widened(a4), widened(pair->a5)};
    if (!has_small_roots(parameters, a)) return 0;
    bool holds = true;
    UNROLL for (int k = 1; k <= 9; k++) {
        s[k] = k <= 5 ? plus(zero, -k, a[k % 6]) : zero;
        UNROLL for (int i = 1; i <= 5; i++) {
            if (i < k) s[k] = plus(s[k], -1, times(parameters, a[i], s[k - i]));
        }
        if (k >= 4) holds = holds && is_within(trace(parameters, s[k]), pair->traces[k - 3]);
    }
    int64 s4_trace = trace(parameters, s[4]), s4_y = (int64)s[4].y;
    int64 b9 = trace_with(parameters, a[4], a[5]), b10 = trace_with(parameters, a[5], a[5]) / 2;
    int64 b8 = trace_with(parameters, a[3], a[5]) + trace_with(parameters, a[4], a[4]) / 2;
    holds = holds && is_within(b9, pair->b9)
        && s4_trace * s4_trace + absolute_discriminant(parameters) * s4_y * s4_y <= 2 * pair->t2_s4;
    if (!holds) return -1;

    // The two terms of 2 b8 b10 - b9^2 may wrap. Estimates in floating point show whether their
    // difference fits.
    float product = 2.0f * (float)b8 * (float)b10, square = (float)b9 * (float)b9;
    if (fabs(product - square) + 16.0f * UNIT * (fabs(product) + square) > 9e18f) return 0;
    int64 difference = (int64)(2 * (uint64)b8 * (uint64)b10 - (uint64)b9 * (uint64)b9);
    if (!is_within(difference, whole_of(pair->inverse_squares))) return -1;
    return compare_sizes(parameters, a[4], pair->a4_sizes);
}

KERNEL void decide_borderline(INPUT(Parameters) parameters, INPUT(Pair) pairs, INPUT(int2) a3s,
                              INPUT(uint4) borderline, OUTPUT(Tally) tallies, OUTPUT(Lengths) lengths,
                              OUTPUT(uint4) waiting, OUTPUT(Point) undecided, uint pair_count,
                              uint capacity) {
    // If the list has overflowed, the host will run the batch again, so no point needs to be
    // decided.
    uint count = lengths->borderline <= capacity ? lengths->borderline : 0;
    for (uint slot = THREAD; slot < count; slot += THREADS) {
        uint4 point = borderline[slot];
        bool has_passed = (point.x & PASSED) != 0;
        point.x &= ~PASSED;
        int2 a3 = a3s[point.y], a4;
        a4.x = (int)point.z, a4.y = (int)point.w;
        // The canary has no pair and so no bounds. It is left to the host.
        int verdict = point.x < pair_count ? decide(parameters, &pairs[point.x], a3, a4) : 0;
        if (verdict > 0) ADD_ATOMICALLY(&tallies[point.x].sure, 1u);
        if (verdict == 0) {
            ADD_ATOMICALLY(&tallies[point.x].borderline, 1u);
            undecided[ADD_ATOMICALLY(&lengths->undecided, 1u)] = host_point(point, a3);
        }
        if (verdict >= 0 && has_passed) append(waiting, &lengths->waiting, capacity, point, 1u, 0u, 0u);
    }
}
