// Computes g's discriminant modulo a prime ideal, as `sieve/residue.rs` does. Every value is a
// whole number below 2^24, so every sum and product is exact, whether or not the GPU fuses them.

#define ROUNDER 12582912.0f

typedef struct {
    float p, inverse;
} Modulo;

FUNCTION Modulo modulo(GLOBAL const SievePrime *prime) {
    Modulo m = {prime->p, prime->inverse};
    return m;
}

// Subtracts from x a nearby multiple of p, for |x| < 2^23. If |x| < 2^21, that is the nearest
// multiple.
FUNCTION float reduce(Modulo m, float x) {
    return x - ((x * m.inverse + ROUNDER) - ROUNDER) * m.p;
}

// The residue of x from 0 to p - 1, for |x| < 2^21 - p.
FUNCTION uint least(Modulo m, float x) {
    float middle = (m.p - 1.0f) * 0.5f;
    return (uint)(reduce(m, x - middle) + middle);
}

// Reduces x + y w modulo the ideal at which w has the residue `root`.
FUNCTION float image(Modulo m, float root, int x, int y) {
    return reduce(m, reduce(m, (float)y) * root + reduce(m, (float)x));
}

// Replaces a1 ... a5 by the coefficients of g(x - a1/5). That quintic has g's discriminant, and no
// term in x^4.
FUNCTION void centre(Modulo m, float minus_fifth, float a[5]) {
    float shift = reduce(m, a[0] * minus_fifth);
    UNROLL for (int end = 5; end >= 2; end--) {
        a[0] = reduce(m, a[0] + shift);
        UNROLL for (int k = 1; k < 5; k++) {
            if (k < end) a[k] = reduce(m, a[k - 1] * shift + a[k]);
        }
    }
}

// The discriminant of x^5 + a2 x^3 + a3 x^2 + a4 x + a5, whose coefficients are reduced.
FUNCTION float discriminant(Modulo m, float a2, float a3, float a4, float a5) {
    float square = reduce(m, a2 * a2), cube = reduce(m, square * a2);
    float u = reduce(m, a3 * a3), v = reduce(m, a3 * a5), w = reduce(m, a5 * a5);
    float a2v = reduce(m, a2 * v), uv = reduce(m, u * v);

    float c4 = reduce(m, 256.0f * a4 - 128.0f * square);
    float c3 = a2 * reduce(m, 144.0f * u + 16.0f * cube) - 1600.0f * v;
    float c2 = a2 * reduce(m, 560.0f * a2v + 2000.0f * w) - u * reduce(m, 27.0f * u + 4.0f * cube);
    float c1 = w * reduce(m, 2250.0f * u - 900.0f * cube) - a2v * reduce(m, 630.0f * u + 72.0f * cube);
    float by_w = reduce(m, 3125.0f * w - 3750.0f * a2v);
    by_w = reduce(m, square * reduce(m, 825.0f * u + 108.0f * cube) + by_w);
    float c0 = uv * reduce(m, 108.0f * u + 16.0f * cube) + w * by_w;

    return reduce(m, reduce(m, reduce(m, reduce(m, c4 * a4 + c3) * a4 + c2) * a4 + c1) * a4 + c0);
}

FUNCTION uint is_nonresidue(GLOBAL const SievePrime *prime, uint residue) {
    return prime->nonresidues[residue / 32 % 64] >> (residue % 32) & 1;
}

// A bit for each combination of classes that can hold a discriminant with this residue.
FUNCTION uint allowed(GLOBAL const SievePrime *prime, uint residue) {
    return residue == 0 ? ~0u : prime->negative ^ (is_nonresidue(prime, residue) - 1);
}
