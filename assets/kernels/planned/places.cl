// The test of one quintic at one place, in whole numbers.

// Whether the place rejects the quintic with these ten components, for a square class whose symbol
// has the bit `symbol`. Components are below 2³⁰, and residues below 2¹⁰. The bias, a multiple of p
// near 2³¹, keeps each sum positive.
FUNCTION bool rejects(PLAIN_INPUT(Place) place, uint symbol, const uint *g) {
    uint p = place->p, reciprocal = place->reciprocal, bias = place->bias, w = place->w;
#define PRODUCT(x, y) reduce((x) * (y), p, reciprocal)
#define SUM(terms) reduce(bias + terms, p, reciprocal)
#define RESIDUE(k) SUM(g[2 * k - 2] + SUM(g[2 * k - 1]) * w)
    // With s = a1/5, the centred quintic is g(x − s) = x⁵ + a·x³ + b·x² + c·x + d.
    uint a2 = RESIDUE(2), a3 = RESIDUE(3), a4 = RESIDUE(4);
    uint s = PRODUCT(SUM(g[0] + g[1] * w), place->fifth);
    uint ss = PRODUCT(s, s);
    uint a = SUM(a2 - 10 * ss);
    uint b = SUM(a3 + s * (20 * ss - 3 * a2));
    uint c = SUM(a4 - 2 * s * a3 + ss * (3 * a2 - 15 * ss));
    uint d = SUM(RESIDUE(5) - s * a4 + ss * SUM(a3 + s * (4 * ss - a2)));

    uint aa = PRODUCT(a, a), bb = PRODUCT(b, b), cc = PRODUCT(c, c);
    uint a4th = PRODUCT(aa, aa), abb = PRODUCT(a, bb), aac = PRODUCT(aa, c);
    uint k3 = SUM(3125 * d - 3750 * PRODUCT(a, b));
    uint k2 = a * SUM(108 * a4th - 900 * aac + 825 * abb + 2000 * cc) + 2250 * PRODUCT(bb, c);
    uint k1 = b * SUM(16 * aa * abb + 108 * bb * bb + c * SUM(560 * aac - 72 * a4th - 630 * abb - 1600 * cc));
    uint k0 = cc * SUM(c * (16 * a4th - 128 * aac + 144 * abb + 256 * cc) - 4 * aa * abb - 27 * bb * bb);
    uint value = reduce_fully(SUM(SUM(k3 * d + k2) * d + k1) * d + k0, p, reciprocal);
    return place->rejected[symbol][value / 32] >> (value % 32) & 1;
#undef PRODUCT
#undef SUM
#undef RESIDUE
}
