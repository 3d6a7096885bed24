// Quintics modulo a place, in whole numbers. Components are below 2³⁰, and residues below 2¹⁰. The bias, a
// multiple of p near 2³¹, keeps each sum positive.

#define PRODUCT(x, y) reduce((x) * (y), place->p, place->reciprocal)
#define SUM(terms) reduce(place->bias + terms, place->p, place->reciprocal)
#define LEAST(x) reduce_fully(x, place->p, place->reciprocal)

// The residues of p2 … p5 for the quintic g with these ten components. It also stores that of s = a1/5. The
// centred quintic is g(x − s).
FUNCTION uint4 centred(PLAIN_INPUT(Place) place, const uint *g, uint *shift) {
#define RESIDUE(k) SUM(g[2 * k - 2] + SUM(g[2 * k - 1]) * place->w)
    uint a2 = RESIDUE(2), a3 = RESIDUE(3), a4 = RESIDUE(4), a5 = RESIDUE(5);
#undef RESIDUE
    uint s = *shift = PRODUCT(SUM(g[0] + g[1] * place->w), place->fifth);
    uint ss = PRODUCT(s, s);
    return UINT4(SUM(a2 - 10 * ss), SUM(a3 + s * (20 * ss - 3 * a2)), SUM(a4 - 2 * s * a3 + ss * (3 * a2 - 15 * ss)),
                 SUM(a5 - s * a4 + ss * SUM(a3 + s * (4 * ss - a2))));
}

// Whether the place rejects the quintic with these ten components, for a square class whose symbol
// has the bit `symbol`.
FUNCTION bool rejects(PLAIN_INPUT(Place) place, uint symbol, const uint *g) {
    uint shift;
    uint4 p = centred(place, g, &shift);
    uint a = p.x, b = p.y, c = p.z, d = p.w;
    uint aa = PRODUCT(a, a), bb = PRODUCT(b, b), cc = PRODUCT(c, c);
    uint a4th = PRODUCT(aa, aa), abb = PRODUCT(a, bb), aac = PRODUCT(aa, c);
    uint k3 = SUM(3125 * d - 3750 * PRODUCT(a, b));
    uint k2 = a * SUM(108 * a4th - 900 * aac + 825 * abb + 2000 * cc) + 2250 * PRODUCT(bb, c);
    uint k1 = b * SUM(16 * aa * abb + 108 * bb * bb + c * SUM(560 * aac - 72 * a4th - 630 * abb - 1600 * cc));
    uint k0 = cc * SUM(c * (16 * a4th - 128 * aac + 144 * abb + 256 * cc) - 4 * aa * abb - 27 * bb * bb);
    uint value = LEAST(SUM(SUM(k3 * d + k2) * d + k1) * d + k0);
    return place->rejected[symbol][value / 32] >> (value % 32) & 1;
}

// A thread finds where the planes of one patch have their patterns at one place, as `Patterns::origins` does.
// The first word is the index of the first pattern for the patch's p2 and p3. The second has the other three
// values of `Origins`, in a byte each.
KERNEL void find_origins(BUFFERS, uint count) {
    if (THREAD >= count) return;
    uint k = THREAD % MAX_PATTERNS;
    origins[THREAD] = UINT2(0, 0);
    if (k >= steps->pattern_count) return;
    PLAIN_INPUT(Patch) patch = patches + THREAD / MAX_PATTERNS;
    PLAIN_INPUT(Place) place = places + k;
    PLAIN_INPUT(PatternSteps) at = &steps->patterns;
    uint g[10], shift;
    UNROLL for (uint i = 0; i < 6; i++) g[i] = patch->triple[i / 2][i % 2];
    g[6] = patch->low[0], g[7] = patch->low[1], g[8] = patch->a5_origin[0], g[9] = patch->a5_origin[1];
    uint4 p = centred(place, g, &shift);
    uint pair = LEAST(p.x * at->scales[0][k]) * place->p + LEAST(p.y * at->scales[1][k]);
    uint at_low = LEAST(p.z * at->a4_factors[0][k]), at_origin = LEAST((p.w + shift * p.z) * at->a5_factors[0][k]);
    uint slope = LEAST(place->bias - shift * at->scales[2][k]);
    origins[THREAD] = UINT2(at->table_starts[k] + pair * place->p, at_low | at_origin << 8 | slope << 16);
}

#undef PRODUCT
#undef SUM
#undef LEAST
