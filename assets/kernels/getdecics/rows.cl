// The first stage of the sieve, which `sieve/rows.rs` and `sieve/patterns.rs` do on CPUs. One
// work-group takes each bundle.
//
// The group lists the bundle's words in shared memory, and loads the cuts and the patterns of some
// triples there too. Then each thread takes one word of one triple at a time. It makes the mask of
// the word's candidates, and clears the points that fit no square class. If the patterns were read
// straight from global memory instead, every thread would wait for memory many times in each word.

// The most triples that a group holds at a time. With the words they take 27 KB of shared memory,
// and OpenCL guarantees 32 KB.
#define HELD_TRIPLES 12

typedef struct {
    uint4 patterns[HELD_TRIPLES][IDEALS][CHUNKS];
    Cuts cuts[HELD_TRIPLES];
} Triples;

#define SIEVE_PARAMETERS(IN, OUT)                                                                  \
    IN(Parameters) parameters, IN(Bundle) bundles, IN(int2) a3s, IN(uint) layers, IN(uint4) cubes, \
    OUT(Tally) tallies, OUT(Lengths) lengths, OUT(uint4) waiting, OUT(uint4) borderline,           \
    uint first, uint depth, uint capacity
#define SIEVE_ARGUMENTS                                                                            \
    parameters, bundles, a3s, layers, cubes, tallies, lengths, waiting, borderline, first, depth, capacity

// Loads the patterns and makes the cuts of `count` triples, from number `start` on. For each branch
// and ideal, `layers` has the index of that layer's first entry. The group's last threads make the
// cuts, because its first threads are the ones that list the words.
FUNCTION void load_triples(SIEVE_PARAMETERS(PLAIN_INPUT, PLAIN_OUTPUT), LOCAL Triples *triples,
                           uint start, uint count) {
    GLOBAL const Bundle *bundle = &bundles[first + GROUP];
    for (uint task = GROUP_THREAD; task < count * IDEALS; task += GROUP_THREADS) {
        uint triple = task / IDEALS, ideal = task % IDEALS;
        // An ideal beyond `depth` gets a pattern of zeros, which passes every point.
        uint4 chunks[CHUNKS];
        UNROLL for (int k = 0; k < CHUNKS; k++) chunks[k] = UINT4(0, 0, 0, 0);
        if (ideal < 2 * depth) {
            GLOBAL const SievePrime *prime = &parameters->patterns[ideal / 2];
            Modulo m = modulo(prime);
            int2 a3 = a3s[start + triple], a5 = bundle->a5;
            uint p = (uint)m.p, line = least(m, image(m, prime->roots[ideal % 2], a5.x, a5.y));
            uint column = least(m, image(m, prime->roots[ideal % 2], a3.x, a3.y));
            uint entry = layers[bundle->branch * IDEALS + ideal] + line * p + column;
            UNROLL for (uint k = 0; k < CHUNKS; k++) {
                if (32 * k < p) chunks[k] = cubes[entry * CHUNKS + k];
            }
        }
        UNROLL for (int k = 0; k < CHUNKS; k++) triples->patterns[triple][ideal][k] = chunks[k];
    }
    for (uint triple = GROUP_THREADS - 1 - GROUP_THREAD; triple < count; triple += GROUP_THREADS) {
        write_cuts(parameters, bundle, a3s[start + triple], &triples->cuts[triple]);
    }
}

// Reads a pattern from bit `cursor` % 128 on. Returns the mask of non-residues in x, and that of
// non-zeros in y.
FUNCTION uint2 symbols(LOCAL const uint4 *pattern, uint cursor) {
    uint4 chunk = pattern[cursor / 32 % CHUNKS];
    return UINT2(WINDOW(chunk.x, chunk.y, cursor), WINDOW(chunk.z, chunk.w, cursor));
}

// Returns the points of `mask` that fit at least one of the first `classes` combinations of square
// classes. `cursors` has a byte for each ideal, with the bit at which the word starts. Bit k of
// `negatives[c]` is set if combination c is a non-residue at prime k. The primes are taken in two
// halves, with no branch within a half, so that their reads from memory overlap.
FUNCTION uint sift(LOCAL const Triples *triples, uint triple, const uint *cursors,
                   const uint *negatives, uint mask, uint depth, const int classes) {
    uint alive[16];
    UNROLL for (int c = 0; c < 16; c++) alive[c] = c < classes ? mask : 0;
    UNROLL for (uint first = 0; first < PATTERN_PRIMES; first += HALF_THE_PRIMES) {
        if (first >= depth) continue;
        UNROLL for (uint k = first; k < first + HALF_THE_PRIMES; k++) {
            uint both = cursors[k / 2] >> (k % 2 * 16);
            uint2 a = symbols(triples->patterns[triple][2 * k], both);
            uint2 b = symbols(triples->patterns[triple][2 * k + 1], both >> 8);
            UNROLL for (int c = 0; c < 16; c++) {
                // The first combination holds the squares, so its symbol is never -1.
                uint expected = c == 0 ? 0 : 0 - (negatives[c] >> k & 1);
                if (c < classes) alive[c] &= ~((a.x ^ b.x ^ expected) & a.y & b.y);
            }
        }
    }
    UNROLL for (int c = 1; c < 16; c++) alive[0] |= alive[c];
    return alive[0];
}

// Adds a point to `list` for each bit of `mask`, and marks it as PASSED if that bit is also set in
// `passed`. `point` is the point that bit 0 stands for.
FUNCTION void append(GLOBAL uint4 *list, GLOBAL uint *length, uint capacity, uint4 point, uint mask,
                     uint passed, uint m11) {
    uint slot = ADD_ATOMICALLY(length, COUNT_ONES(mask));
    for (; mask != 0 && slot < capacity; mask &= mask - 1) {
        uint bit = COUNT_ONES(~mask & (mask - 1));
        list[slot++] = UINT4(point.x | (passed >> bit & 1) * PASSED, point.y, point.z + bit * m11, point.w);
    }
}

// Sieves this thread's share of the work on the listed words and the `count` triples from number
// `start` on. The threads take the combinations of a triple and a word in turn.
FUNCTION void sieve_words(SIEVE_PARAMETERS(PLAIN_INPUT, PLAIN_OUTPUT), LOCAL const Words *words,
                          LOCAL const Triples *triples, uint start, uint count,
                          const uint *negatives, uint *sure, const int classes) {
    uint listed = min(words->count, (uint)LISTED_WORDS), m11 = parameters->m11;
    if (listed == 0) return;
    bool centred = is_centred(&bundles[first + GROUP]);
    uint word = GROUP_THREAD % listed, word_step = GROUP_THREADS % listed;
    for (uint triple = GROUP_THREAD / listed, step = GROUP_THREADS / listed; triple < count;) {
        float4 edges = words->edges[word];
        uint4 place = words->places[word];
        Span span;
        span.q = BITS_FLOAT(place.x);
        span.outer.x = edges.x, span.outer.y = edges.y, span.inner.x = edges.z, span.inner.y = edges.w;
        uint2 masks = candidates(span, &triples->cuts[triple], BITS_FLOAT(place.y), centred);
        if (masks.y != 0) {
            uint4 point = UINT4(first + GROUP, start + triple, place.z, place.w);
            uint4 most = words->cursors[word];
            uint2 more = words->more_cursors[word];
            uint cursors[IDEALS / 4] = {most.x, most.y, most.z, most.w, more.x, more.y};
            uint left = sift(triples, triple, cursors, negatives, masks.y, depth, classes);
            uint near = masks.y & ~masks.x;
            *sure += COUNT_ONES(masks.x);
            if ((left & ~near) != 0) append(waiting, &lengths->waiting, capacity, point, left & ~near, 0u, m11);
            if (near != 0) append(borderline, &lengths->borderline, capacity, point, near, left, m11);
        }
        word += word_step, triple += step;
        if (word >= listed) word -= listed, triple++;
    }
}

// Each combination of classes takes a register, so there are separate kernels for 2, 4 and 16
// combinations. The barriers are in the kernel itself and not in a function, so that every compiler
// finds them.
//
// Each turn of the loop loads some of the bundle's triples, and sieves the listed words with them.
// Once all the triples have been sieved with those words, the next words are listed. If the last
// list was full, they continue the same rows. Otherwise they come from the next rows.
#define SIEVE_KERNEL(classes, groups)                                                              \
    BOUNDED_KERNEL(128, groups) void sieve_rows_##classes(SIEVE_PARAMETERS(INPUT, OUTPUT)) {       \
        SHARED Words words;                                                                        \
        SHARED Triples triples;                                                                    \
        SHARED uint all_sure;                                                                      \
        GLOBAL const Bundle *bundle = &bundles[first + GROUP];                                     \
        uint negatives[16];                                                                        \
        UNROLL for (int c = 0; c < 16; c++) negatives[c] = c < classes ? parameters->negatives[c] : 0; \
        uint rows = bundle->triples == 0 ? 0 : bundle->rows;                                       \
        uint loads = max((bundle->triples + HELD_TRIPLES - 1) / HELD_TRIPLES, 1u);                 \
        uint at_once = (bundle->triples + loads - 1) / loads, done = 0, first_row = 0, tried = 0;  \
        uint sure = 0;                                                                             \
        Row row;                                                                                   \
        do {                                                                                       \
            if (done == 0 && GROUP_THREAD == 0) words.count = all_sure = 0;                        \
            BARRIER;                                                                               \
            uint start = bundle->first_triple + done, count = min(at_once, bundle->triples - done); \
            load_triples(SIEVE_ARGUMENTS, &triples, start, count);                                 \
            if (done == 0 && tried <= LISTED_WORDS) {                                              \
                row = cut_row(parameters, bundle, first_row + GROUP_THREAD, rows);                 \
                first_row += GROUP_THREADS;                                                        \
            }                                                                                      \
            if (done == 0) list_words(parameters, &words, &row, depth);                            \
            BARRIER;                                                                               \
            sieve_words(SIEVE_ARGUMENTS, &words, &triples, start, count, negatives, &sure, classes); \
            tried = words.count;                                                                   \
            done = done + count < bundle->triples ? done + count : 0;                              \
            BARRIER;                                                                               \
        } while (done != 0 || tried > LISTED_WORDS || first_row < rows);                           \
        if (sure != 0) ADD_ATOMICALLY(&all_sure, sure);                                            \
        BARRIER;                                                                                   \
        Tally tally = {bundle->triples == 0 ? bundle->rows : all_sure, 0, 0, 0};                   \
        if (GROUP_THREAD == 0) tallies[first + GROUP] = tally;                                     \
    }

SIEVE_KERNEL(2, 8)
SIEVE_KERNEL(4, 7)
SIEVE_KERNEL(16, 5)
