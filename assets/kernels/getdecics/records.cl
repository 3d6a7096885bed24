// The records that the host and the kernels share. `sieve/batch.rs` and `sieve/parameters.rs`
// explain their fields.

// These two constants are the same as in `sieve/cuts.rs`, which explains them.
#define UNIT 5.9604645e-8f
#define FLATTEST_RING (1.0f / 1024.0f)

#define PATTERN_PRIMES 12
#define HALF_THE_PRIMES 6
#define IDEALS (2 * PATTERN_PRIMES)
#define CONFIRMING_PRIMES 25

typedef struct {
    float p, inverse, roots[2], shift, per_step;
    uint negative, rank, nonresidues[64];
} SievePrime;

typedef struct {
    uint m11, m12;
    int m22, w_trace;
    float tau_squared, half_root_d, q_per_y, per_step;
    uint pattern_count, confirming_count, entries[PATTERN_PRIMES], w_norm, w_size, negatives[16];
    SievePrime patterns[PATTERN_PRIMES], confirming[CONFIRMING_PRIMES];
} Parameters;

typedef struct {
    int2 a1, a2, a5, corner;
    uint rows, triples, first_triple, branch, padding[2];
    float reach, s4_radius, half_traces[6], inverse_weights[2];
    float4 discs[2], bands[4], inverse_ring;
} Bundle;

// The host's `PairRecord`. Bounds that are doubles on the host are held here as their 64 bits.
typedef struct {
    int64 t2_s3, a3_sizes[2], t2_s4, a4_sizes[2], traces[7], b9, inverse_squares;
    int2 a1, a2, a5;
    uint vector, branch;
    int2 c3, c4;
    uint first_triple, room;
    float s4_radius;
    uint padding;
} Pair;

typedef struct {
    uint sure, borderline, tests, survivors;
} Tally;

// If a bundle has no triples and its `rows` has this value, its pair is left to the host.
#define LEFT_TO_HOST 0xffffffffu

// A point in the form that the host receives. In the GPU's own lists, a point is a uint4 instead:
// the index of its bundle, the index of its triple, and the two components of a4.
typedef struct {
    uint bundle;
    int a3[2], a4[2];
} Point;

FUNCTION Point host_point(uint4 listed, int2 a3) {
    Point point = {listed.x, {a3.x, a3.y}, {(int)listed.z, (int)listed.w}};
    return point;
}

// This bit is set in a borderline point's bundle index if the point has passed the pattern primes.
#define PASSED 0x80000000u

// The lengths of the four lists of points. A length above the lists' capacity means that points
// were dropped. The host then runs the batch again, in parts.
typedef struct {
    uint waiting, borderline, undecided, survivors;
} Lengths;

// A layer of a cube that has yet to be built.
typedef struct {
    uint first_entry, prime, a1, a2;
} Layer;

// An entry of a cube is four chunks, each a uint4. Chunk c holds 64 bits of the pattern of
// non-residues, starting at bit 32 c, and then the same 64 bits of the pattern of non-zeros. The
// chunks overlap, so that one read gives all the bits of any word.
#define CHUNKS 4

// The `RingCut` of `sieve/cuts.rs`. `band` holds at, slope, inner and outer. `middle` holds m0, m1
// and m2.
typedef struct {
    float4 band, middle;
} Ring;

// The conditions on a4 that depend on the a3 of one triple. This record is never sent to the host.
typedef struct {
    float4 bands[4];
    Ring rings[3];
    float4 disc;
} Cuts;

FUNCTION bool is_centred(GLOBAL const Bundle *bundle) {
    return bundle->a1.x == 0 && bundle->a1.y == 0;
}
