// The screen for `flag`, as in `sieve/decics.rs`. One thread takes each decic of a list.

// Returns disc f modulo the prime, up to its sign and a square, by Euclid's algorithm on f and f'.
// It returns 0 if a remainder has a lower degree than expected.
FUNCTION uint discriminant_class(Modulo m, GLOBAL const int64 *b) {
    float high[11], low[11], leads = 1.0f;
    high[0] = 1.0f;
    low[10] = 0.0f;
    UNROLL for (int k = 0; k < 10; k++) {
        high[k + 1] = reduce(m, (float)(int)(b[k] % (int)m.p));
        low[k] = reduce(m, high[k] * (float)(10 - k));
    }
    for (int degree = 9; degree >= 1; degree--) {
        for (int pass = 0; pass < 2; pass++) {
            float lead = high[0];
            UNROLL for (int k = 0; k < 10; k++) {
                high[k] = reduce(m, high[k + 1] * low[0] - low[k + 1] * lead);
            }
            high[10] = 0.0f;
        }
        leads = reduce(m, leads * low[0]);
        UNROLL for (int k = 0; k < 11; k++) {
            float remainder = high[k];
            high[k] = low[k];
            low[k] = remainder;
        }
    }
    return least(m, reduce(m, leads * leads) * low[0]);
}

KERNEL void screen_decics(INPUT(SievePrime) primes, INPUT(int64) decics, OUTPUT(uint) fitting,
                          uint prime_count, uint count) {
    if (THREAD >= count) return;
    uint classes = ~0u;
    for (uint k = 0; k < prime_count && classes != 0; k++) {
        classes &= allowed(&primes[k], discriminant_class(modulo(&primes[k]), decics + 10 * THREAD));
    }
    fitting[THREAD] = classes;
}
