// The records of the plane sieve, and disc g on a plane at a place. Only whole numbers are used.
// `src/kinds/planned/sieve/{places,planes}.rs` describe the fields.

#define MAX_PLACES 32

typedef struct {
    uint p, reciprocal, bias, w, fifth, over_3125;
    uint column_step, row_step, over_column_step, over_row_step;
    uint first_word, first_bit_word;
    uint passes[128];
} Place;

typedef struct {
    int a1[2], a2[2], a3[2];
} Triple;

typedef struct {
    uint triple;
    int a4[2], a5[2];
    uint shape;
} Plane;

// p and ⌊2³²/p⌋. Each p is below 3,600.
typedef uint2 Modulus;

// A residue of x below 2p, which is below 2¹³.
FUNCTION uint reduce(Modulus m, uint x) {
    return x - HIGH_PRODUCT(x, m.y) * m.x;
}

// The least residue of x.
FUNCTION uint reduce_fully(Modulus m, uint x) {
    uint r = reduce(m, x);
    return min(r, r - m.x);
}

// The residue of an integer of K whose components are below 2³⁰.
FUNCTION uint residue(Modulus m, PLAIN_INPUT(Place) place, int x, int y) {
    return reduce(m, (uint)x + place->bias + reduce(m, (uint)y + place->bias) * place->w);
}

// The coefficients of disc g/3125 = d⁴ + x·d³ + y·d² + z·d + w on a plane, where d = p5. The d of
// the plane's first point goes to `origin`. A multiple of p keeps each difference positive.
FUNCTION uint4 quartic(PLAIN_INPUT(Place) place, Triple triple, Plane plane, uint *origin) {
    Modulus m = UINT2(place->p, place->reciprocal);
    uint bias = place->bias;
#define PRODUCT(x, y) reduce(m, (x) * (y))
#define SUM(terms) reduce(m, bias + terms)
    uint a2 = residue(m, place, triple.a2[0], triple.a2[1]);
    uint a3 = residue(m, place, triple.a3[0], triple.a3[1]);
    uint a4 = residue(m, place, plane.a4[0], plane.a4[1]);
    uint a5 = residue(m, place, plane.a5[0], plane.a5[1]);
    uint s = PRODUCT(residue(m, place, triple.a1[0], triple.a1[1]), place->fifth);
    uint ss = PRODUCT(s, s);
    uint a = SUM(a2 - 10 * ss);
    uint b = SUM(a3 + s * SUM(20 * ss - 3 * a2));
    uint c = SUM(a4 - 2 * s * a3 + ss * SUM(3 * a2 - 15 * ss));
    *origin = SUM(a5 - s * a4 + ss * SUM(a3 + s * SUM(4 * ss - a2)));

    uint aa = PRODUCT(a, a), bb = PRODUCT(b, b), cc = PRODUCT(c, c);
    uint a4th = PRODUCT(aa, aa), abb = PRODUCT(a, bb), aac = PRODUCT(aa, c), b4th = PRODUCT(bb, bb);
    uint aaabb = PRODUCT(aa, abb), ccc = PRODUCT(cc, c);
    uint k3 = SUM(0 - 3750 * PRODUCT(a, b));
    uint k2 = SUM(a * SUM(108 * a4th - 900 * aac + 825 * abb + 2000 * cc) + 2250 * PRODUCT(bb, c));
    uint k1 = PRODUCT(b, SUM(16 * aaabb + 108 * b4th - 1600 * ccc +
                             c * SUM(560 * aac - 72 * a4th - 630 * abb)));
    uint k0 = PRODUCT(cc, SUM(256 * ccc - 4 * aaabb - 27 * b4th +
                              c * SUM(16 * a4th - 128 * aac + 144 * abb)));
    uint monic = place->over_3125;
    return UINT4(PRODUCT(k3, monic), PRODUCT(k2, monic), PRODUCT(k1, monic), PRODUCT(k0, monic));
#undef PRODUCT
#undef SUM
}

// 1 if the place passes the quartic `k` at d, which is below 2p, and else 0.
FUNCTION uint passes(Modulus m, PLAIN_INPUT(Place) place, uint4 k, uint d) {
    uint value = reduce(m, (d + k.x) * d + k.y);
    value = reduce_fully(m, reduce(m, value * d + k.z) * d + k.w);
    return place->passes[value / 32] >> (value % 32) & 1;
}

// Counts a survivor in `counts[0]`, and lists it if there is room.
FUNCTION void add_survivor(PLAIN_OUTPUT(uint) counts, PLAIN_OUTPUT(uint4) list, uint capacity,
                           uint4 survivor) {
    uint index = ADD_ATOMICALLY(counts, 1);
    if (index < capacity) list[index] = survivor;
}
