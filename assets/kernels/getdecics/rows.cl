// The first stage, a thread for each row of a bundle. It cuts the row into words, and for each of
// the bundle's triples masks the candidates and clears those that fit no class.
// `sieve/rows.rs` and `patterns.rs` are the same for CPUs.

#define WORD 31

// The p that may be candidates, and those that surely are: above x and up to y.
typedef struct {
    float q;
    float2 outer, inner;
} Span;

FUNCTION void narrow(Span *span, float at, float inner, float outer) {
    span->inner.x = fmax(span->inner.x, at - inner);
    span->inner.y = fmin(span->inner.y, at + inner);
    span->outer.x = fmax(span->outer.x, at - outer);
    span->outer.y = fmin(span->outer.y, at + outer);
}

FUNCTION float root(float square) {
    return sqrt(fmax(square, 0.0f));
}

// The bits between two edges, where bit k stands for p = origin + 1 + k.
FUNCTION uint between(float low, float high, float origin) {
    uint first = (uint)fmin(fmax(low - origin, 0.0f), (float)WORD);
    uint end = (uint)fmin(fmax(high - origin, 0.0f), (float)WORD);
    return (~0u << first) & ~(~0u << end);
}

FUNCTION void cut_band(Span *span, float4 band) {
    narrow(span, band.y * span->q + band.x, band.z, band.w);
}

FUNCTION void cut_disc(Span *span, float4 disc) {
    float height = (span->q - disc.y) * (span->q - disc.y);
    narrow(span, disc.x, root(disc.z - height), root(disc.w - height));
}

// Cuts by the ring's rim, and adds its hole to the inner (x) and the outer (y) `holes`.
FUNCTION void cut_ring(Span *span, Ring ring, float origin, uint2 *holes) {
    float at = ring.band.y * span->q + ring.band.x;
    float middle = (ring.middle.z * span->q + ring.middle.y) * span->q + ring.middle.x;
    narrow(span, at, root(middle + ring.band.z), root(middle + ring.band.w));
    if (middle > ring.band.z) {
        float inner = root(middle - ring.band.z), outer = root(middle - ring.band.w);
        holes->x |= between(at - inner, at + inner, origin);
        holes->y |= between(at - outer, at + outer, origin);
    }
}

// The sure points (x), and those with the borderline ones (y).
FUNCTION uint2 candidates(Span span, GLOBAL const Triple *triple, float origin, bool centred) {
    uint2 holes = UINT2(0, 0);
    UNROLL for (int k = 0; k < 3; k++) cut_band(&span, triple->bands[k]);
    UNROLL for (int k = 0; k < 2; k++) cut_ring(&span, triple->rings[k], origin, &holes);
    if (!centred) {
        cut_band(&span, triple->bands[3]);
        cut_ring(&span, triple->rings[2], origin, &holes);
        cut_disc(&span, triple->disc);
    }
    return UINT2(between(span.inner.x, span.inner.y, origin) & ~holes.x,
                 between(span.outer.x, span.outer.y, origin) & ~holes.y);
}

// The non-residues (x) and the non-zeros (y) of an entry, from bit `cursor` % 128 on.
FUNCTION uint2 symbols(GLOBAL const uint2 *cubes, uint entry, uint cursor) {
    GLOBAL const uint2 *chunk = cubes + (entry + cursor / 32 % CHUNKS);
    uint2 low = chunk[0], high = chunk[1];
    return UINT2(WINDOW(low.x, high.x, cursor), WINDOW(low.y, high.y, cursor));
}

// What is left of `mask` in any of `classes` combinations of classes. `cursors` has a byte for
// each ideal. Primes are taken half at a time, with no branch between them, so that their reads
// overlap; those beyond `depth` read the blank entry.
FUNCTION uint sift(GLOBAL const Parameters *parameters, GLOBAL const Triple *triple, GLOBAL const uint2 *cubes,
                   const uint *cursors, uint mask, uint depth, const int classes) {
    uint alive[16];
    UNROLL for (int c = 0; c < 16; c++) alive[c] = c < classes ? mask : 0;
    UNROLL for (uint first = 0; first < PATTERN_PRIMES; first += HALF_THE_PRIMES) {
        if (first >= depth) continue;
        UNROLL for (uint k = first; k < first + HALF_THE_PRIMES; k++) {
            uint4 entries = triple->entries[k / 2];
            uint both = cursors[k / 2] >> (k % 2 * 16), negative = parameters->patterns[k].negative;
            uint2 a = symbols(cubes, k % 2 ? entries.z : entries.x, both);
            uint2 b = symbols(cubes, k % 2 ? entries.w : entries.y, both >> 8);
            UNROLL for (int c = 0; c < 16; c++) {
                // The first class is that of the squares.
                uint expected = c == 0 ? 0 : 0 - (negative >> c & 1);
                if (c < classes) alive[c] &= ~((a.x ^ b.x ^ expected) & a.y & b.y);
            }
        }
    }
    UNROLL for (int c = 1; c < 16; c++) alive[0] |= alive[c];
    return alive[0];
}

// Adds a point for each bit of `mask` to a list. `point` is that of bit 0.
FUNCTION void append(GLOBAL uint4 *list, GLOBAL uint *length, uint capacity, uint4 point, uint mask,
                     uint m11) {
    uint slot = ADD_ATOMICALLY(length, COUNT_ONES(mask));
    for (; mask != 0 && slot < capacity; mask &= mask - 1) {
        uint bit = COUNT_ONES(~mask & (mask - 1));
        list[slot++] = UINT4(point.x, point.y, point.z + bit * m11, point.w);
    }
}

#define SIEVE_PARAMETERS(IN, OUT)                                                     \
    IN(Parameters) parameters, IN(Bundle) bundles, IN(Triple) triples, IN(uint2) cubes,          \
    OUT(Tally) tallies, OUT(Lengths) lengths, OUT(uint4) waiting, OUT(uint4) borderline,  \
    uint first, uint end, uint depth, uint capacity

// Oclgrind cannot run an inlined function whose pointers are `restrict`. The kernel's own suffice.
#define PLAIN_INPUT(type) GLOBAL const type *
#define PLAIN_OUTPUT(type) GLOBAL type *

FUNCTION void sieve_row(SIEVE_PARAMETERS(PLAIN_INPUT, PLAIN_OUTPUT), const int classes) {
    uint row = bundles[first].first_row + THREAD, found;
    FIND_LAST(found, bundles, first_row, row, first, end)
    GLOBAL const Bundle *bundle = &bundles[found];
    row -= bundle->first_row;
    if (row >= bundle->rows) return;

    uint m11 = parameters->m11;
    int64 x = (bundle->corner.x + (int64)row * parameters->m12) % m11;
    int y = bundle->corner.y + (int)row * parameters->m22;
    float start = (float)(2 * x + y * parameters->w_trace) * 0.5f * parameters->per_step;
    Span span;
    span.q = (float)y * parameters->q_per_y;
    span.outer.x = span.inner.x = -bundle->reach;
    span.outer.y = span.inner.y = bundle->reach;
    UNROLL for (int k = 0; k < 2; k++) cut_disc(&span, bundle->discs[k]);
    UNROLL for (int k = 0; k < 4; k++) cut_band(&span, bundle->bands[k]);
    if (span.outer.x >= span.outer.y) return;

    bool centred = is_centred(bundle);
    uint sure = 0, first_triple = bundle->first_triple, end_triple = first_triple + bundle->triples;
    int last = (int)floor(span.outer.y - start);
    for (int column = (int)floor(span.outer.x - start) + 1; column <= last; column += WORD) {
        int word_x = (int)(x + (int64)column * m11);
        float origin = start + (float)(column - 1);
        uint cursors[IDEALS / 4] = {0};
        UNROLL for (uint ideal = 0; ideal < IDEALS; ideal++) {
            if (ideal >= 2 * depth) continue;
            GLOBAL const SievePrime *prime = &parameters->patterns[ideal / 2];
            Modulo m = modulo(prime);
            uint cursor = least(m, image(m, prime->roots[ideal % 2], word_x, y) * prime->per_step);
            cursors[ideal / 4] |= cursor << (ideal % 4 * 8);
        }
        for (uint index = first_triple; index < end_triple; index++) {
            uint2 masks = candidates(span, &triples[index], origin, centred);
            if (masks.y == 0) continue;
            sure += COUNT_ONES(masks.x);
            uint4 point = UINT4(found, index, (uint)word_x, (uint)y);
            uint near = masks.y & ~masks.x;
            if (near != 0) {
                ADD_ATOMICALLY(&tallies[found].borderline, COUNT_ONES(near));
                append(borderline, &lengths->borderline, capacity, point, near, m11);
            }
            uint left = sift(parameters, &triples[index], cubes, cursors, masks.y, depth, classes);
            if (left != 0) append(waiting, &lengths->waiting, capacity, point, left, m11);
        }
    }
    if (sure != 0) ADD_ATOMICALLY(&tallies[found].sure, sure);
}

// Each combination of classes takes a register, so there is a kernel for each number of them.
#define SIEVE_KERNEL(classes)                                                                    \
    KERNEL void sieve_rows_##classes(SIEVE_PARAMETERS(INPUT, OUTPUT)) {                          \
        sieve_row(parameters, bundles, triples, cubes, tallies, lengths, waiting, borderline, first, end, \
                  depth, capacity, classes);                                                     \
    }

SIEVE_KERNEL(2)
SIEVE_KERNEL(4)
SIEVE_KERNEL(16)
