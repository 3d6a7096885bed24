// The records that the host and the kernels share. `sieve/batch.rs` and `parameters.rs` explain
// their fields.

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
    uint pattern_count, confirming_count, entries[PATTERN_PRIMES], padding[2];
    SievePrime patterns[PATTERN_PRIMES], confirming[CONFIRMING_PRIMES];
} Parameters;

typedef struct {
    int2 a1, a2, a5, corner;
    uint rows, first_row, triples, first_triple, branch, volume;
    float reach, s4_radius, half_traces[6], inverse_weights[2];
    float4 discs[2], bands[4], inverse_ring;
} Bundle;

typedef struct {
    uint sure, borderline, tests, survivors;
} Tally;

// A point is a uint4: its bundle, its triple and the two components of a4.

// The lengths of the three lists of points. One that passes the lists' capacity means that points
// were dropped, and the host then runs the batch again in parts.
typedef struct {
    uint waiting, borderline, survivors;
} Lengths;

// A layer of a table that has yet to be built.
typedef struct {
    uint first_entry, prime, a1, a2;
} Layer;

// An entry of a table is four uint2. Each holds 32 bits of the pattern of non-residues, then the
// same 32 of the pattern of non-zeros. Entry 0 is blank, and so passes every point.
#define CHUNKS 4

// As `Ring` in `sieve/cuts.rs`: a band round the centre, and m0, m1 and m2.
typedef struct {
    float4 band, middle;
} Ring;

// What the rows of one triple need. It never leaves the device.
typedef struct {
    float4 bands[4];
    Ring rings[3];
    float4 disc;
    // For each ideal, the first chunk of its entry.
    uint4 entries[IDEALS / 4];
} Triple;

FUNCTION bool is_centred(GLOBAL const Bundle *bundle) {
    return bundle->a1.x == 0 && bundle->a1.y == 0;
}
