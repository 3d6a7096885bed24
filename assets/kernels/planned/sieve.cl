// The sieve of the planes. A thread takes a plane, and cuts its region into strips of 32 columns.
//
// At each place the thread holds a pattern of 64 bits in registers, rotated to the first point of a
// strip. Every row of the strip is that pattern, shifted right by an amount that all threads share. So
// 32 points cost one shift and half an OR for each place. Where a shift is above 32, zeros come in, and
// those columns pass. The words that have points left go into a queue of the work-group, and their
// points are then tested one by one at every place. No step depends on the size of a warp.

// The rows after which the patterns are rotated afresh.
#define BAND_ROWS 128
// The words that a queue holds, and the number at which it is emptied.
#define QUEUE_WORDS 768
#define FULL_QUEUE 384

// Tests the points of the queued words, each of which is a plane, a column, a row and its bits. A thread
// makes one test in each turn of the loop, and goes on to its next point as soon as a test fails. So all
// threads have work while the queue lasts.
FUNCTION void test_queue(LOCAL const uint4 *queue, uint length, PLAIN_INPUT(Steps) steps,
                         PLAIN_INPUT(Place) places, PLAIN_INPUT(SquareClass) square_classes,
                         PLAIN_INPUT(Patch) patches, PLAIN_INPUT(Coset) cosets, PLAIN_INPUT(uint4) planes,
                         PLAIN_OUTPUT(uint) counts, PLAIN_OUTPUT(uint4) survivors, uint capacity) {
    uint next = GROUP_THREAD, bits = 0, g[10];
    uint2 first_a5 = UINT2(0, 0), source = UINT2(0, 0);
    uint64 symbols = 0, all_places = 0, untested = 0;
    while (untested || bits || next < length) {
        if (!untested && !bits) {
            uint4 word = queue[next], plane = planes[word.x];
            PLAIN_INPUT(Coset) coset = cosets + plane.x;
            PLAIN_INPUT(Patch) patch = patches + coset->patch;
            uint2 a4 = candidate_a4(steps, patch, coset, plane.y);
            UNROLL for (uint k = 0; k < 6; k++) g[k] = patch->triple[k / 2][k % 2];
            g[6] = a4.x, g[7] = a4.y;
            first_a5.x = patch->a5_origin[0] + plane.z + word.y * steps->a5_basis[0][0] + word.z * steps->a5_basis[1][0];
            first_a5.y = patch->a5_origin[1] + plane.w + word.y * steps->a5_basis[0][1] + word.z * steps->a5_basis[1][1];
            source = UINT2(plane.x, plane.y);
            symbols = square_classes[coset->square_class].symbols;
            all_places = square_classes[coset->square_class].places;
            bits = word.w;
            next += GROUP_THREADS;
        }
        if (!untested) {
            uint bit = HIGHEST_BIT(bits);
            bits ^= 1u << bit;
            g[8] = first_a5.x + bit * steps->a5_basis[0][0];
            g[9] = first_a5.y + bit * steps->a5_basis[0][1];
            untested = all_places;
        }
        bool passes = true;
        if (untested) {
            // The places without patterns come last in the list, and so are tested first.
            uint k = HIGHEST_BIT_64(untested);
            passes = !rejects(places + k, (uint)(symbols >> k) & 1, g);
            untested = passes ? untested ^ (uint64)1 << k : 0;
        }
        if (passes && !untested) {
            uint index = ADD_ATOMICALLY(counts, 1);
            if (index < capacity) survivors[index] = UINT4(source.x, source.y, g[8], g[9]);
        }
    }
}

// The rejected columns of one row at four places, from the place 4·k on.
#define REJECTED(k, row_shifts)                                                                       \
    ((uint)(rotated[4 * k] >> row_shifts[k].x) | (uint)(rotated[4 * k + 1] >> row_shifts[k].y) |      \
     (uint)(rotated[4 * k + 2] >> row_shifts[k].z) | (uint)(rotated[4 * k + 3] >> row_shifts[k].w))

// Runs `step(first, end)` on the places that have patterns, which small planes have fewer of. The places are
// taken several at a time, since a branch after each would keep their work from overlapping.
#define FOR_PLACES(step)                  \
    step(0, 8);                           \
    if (pattern_count > 12) {             \
        step(8, 16);                      \
    } else if (pattern_count > 8) {       \
        step(8, 12);                      \
    }

BOUNDED_KERNEL(128, 4)
void sieve_planes(BUFFERS, uint counter, uint survivor_capacity) {
    // For each row of a band, the shift at each place.
    SHARED uint4 shifts[BAND_ROWS * MAX_PATTERNS / 4];
    // For each place: p, its reciprocal, its bias and the row's step; and the factors of a4 and of a5.
    SHARED uint4 moduli[MAX_PATTERNS], factors[MAX_PATTERNS];
    SHARED uint4 queue[QUEUE_WORDS];
    SHARED uint queue_length;

    // A list that has overflowed is left for the launcher to try again in halves.
    uint plane_count = counts[counter + 1] ? 0 : counts[counter];
    if (GROUP * GROUP_THREADS >= plane_count) return;
    PLAIN_INPUT(PatternSteps) at = &steps->patterns;
    for (uint k = GROUP_THREAD; k < MAX_PATTERNS; k += GROUP_THREADS) {
        moduli[k] = UINT4(at->primes[k], at->reciprocals[k], at->biases[k], at->row_steps[k]);
        factors[k] = UINT4(at->a4_factors[0][k], at->a4_factors[1][k], at->a5_factors[0][k], at->a5_factors[1][k]);
    }
    for (uint index = GROUP_THREAD; index < BAND_ROWS * MAX_PATTERNS / 4; index += GROUP_THREADS) {
        uint row = index / 4, k = 4 * (index % 4);
#define SHIFT(k) reduce_fully(row * at->row_steps[k], at->primes[k], at->reciprocals[k])
        shifts[index] = UINT4(SHIFT(k), SHIFT(k + 1), SHIFT(k + 2), SHIFT(k + 3));
#undef SHIFT
    }
    if (GROUP_THREAD == 0) queue_length = 0;
    BARRIER;

    uint pattern_count = steps->pattern_count;
    for (uint first_plane = GROUP * GROUP_THREADS; first_plane < plane_count; first_plane += THREADS) {
        uint index = first_plane + GROUP_THREAD;
        bool is_done = index >= plane_count;
        uint4 plane = planes[is_done ? first_plane : index];
        PLAIN_INPUT(Coset) coset = cosets + plane.x;
        PLAIN_INPUT(Patch) patch = patches + coset->patch;
        PLAIN_INPUT(SquareClass) square_class = square_classes + coset->square_class;
        uint2 a4 = candidate_a4(steps, patch, coset, plane.y);
        uint x4 = a4.x - patch->low[0], y4 = a4.y - patch->low[1], signs = square_class->signs;
        uint4 region = refined_region(steps, patch, cells, signs, x4, y4);
        float4 stored = stored_rectangle(regions, patch, steps->is_real, signs, x4, y4);
        PLAIN_INPUT(Side) xs = sides + region.x;
        PLAIN_INPUT(Side) ys = sides + region.y;
        float own_x = own_coordinate(steps, patch, 0, UINT2(x4, y4), plane.z, plane.w);
        float own_y = own_coordinate(steps, patch, 1, UINT2(x4, y4), plane.z, plane.w);

        // For each place, the index of the plane's pattern times 64, plus the bit of the plane's own point.
        uint starts[MAX_PATTERNS], symbols = (uint)square_class->symbols;
        uint tested = (uint)square_class->places & ((1u << pattern_count) - 1);
        UNROLL for (uint k = 0; k < MAX_PATTERNS; k++) starts[k] = 0;
        PLAIN_INPUT(uint2) of_patch = origins + coset->patch * MAX_PATTERNS;
#define FIND_STARTS(first, end)                                                                                  \
    UNROLL for (uint k = first; k < end; k++) {                                                                  \
        uint4 m = moduli[k], factor = factors[k];                                                                \
        uint2 origin = of_patch[k];                                                                              \
        uint p4 = reduce_fully(x4 * factor.x + y4 * factor.y + (origin.y & 0xff), m.x, m.y);                     \
        uint sum = plane.z * factor.z + plane.w * factor.w + (origin.y >> 16) * p4 + (origin.y >> 8 & 0xff);     \
        starts[k] = (2 * (origin.x + p4) + (symbols >> k & 1)) << 6 | reduce_fully(sum + m.z, m.x, m.y);         \
    }
        FOR_PLACES(FIND_STARTS)

        // The region has a part for each run of the first coordinate and each of the second. Only a
        // refined region of a real K has more than one run.
        uint part = 0, parts = steps->is_real && patch->cell_counts[0] ? 4 : 1;
        int column = 0, last_column = -1, row = 0, last_row = -1, first_row_of_part = 0, last_row_of_part = 0;
        float4 runs = FLOAT4(0, 0, 0, 0);
        bool is_queue_full;
        do {
            while (!is_done) {
                // This finds the next strip that has rows, in this part or a later one.
                while (row > last_row && (column + 32 <= last_column || part < parts)) {
                    column += 32;
                    if (column > last_column) {
                        PLAIN_INPUT(float) x_run = xs->runs[signs & 1][part / 2];
                        PLAIN_INPUT(float) y_run = ys->runs[signs >> 1][part % 2];
                        runs = FLOAT4(fmax(x_run[0], stored.x), fmin(x_run[1], stored.y), fmax(y_run[0], stored.z),
                                      fmin(y_run[1], stored.w));
                        part++;
                        float4 hull = FLOAT4(1e30f, -1e30f, 1e30f, -1e30f);
                        uint end = runs.x <= runs.y && runs.z <= runs.w ? region.w : 0;
                        for (uint level = region.z; level < end; level++) {
                            float x_low = fmax(xs->lows[level], runs.x) - own_x, x_high = fmin(xs->highs[level], runs.y) - own_x;
                            float y_low = fmax(ys->lows[level], runs.z) - own_y, y_high = fmin(ys->highs[level], runs.w) - own_y;
                            if (x_low > x_high || y_low > y_high) continue;
                            float4 of_level = columns_and_rows(steps, x_low, x_high, y_low, y_high);
                            hull = FLOAT4(fmin(hull.x, of_level.x), fmax(hull.y, of_level.y), fmin(hull.z, of_level.z),
                                          fmax(hull.w, of_level.w));
                        }
                        column = FIRST_WHOLE(hull.x);
                        last_column = LAST_WHOLE(hull.y);
                        first_row_of_part = FIRST_WHOLE(hull.z);
                        last_row_of_part = LAST_WHOLE(hull.w);
                        if (column > last_column) continue;
                        if (column + 32 > last_column) {
                            row = first_row_of_part, last_row = last_row_of_part;
                            continue;
                        }
                    }
                    float left = (float)column, right = (float)min(column + 31, last_column);
                    float x_slope = steps->slopes[0], y_slope = steps->slopes[1];
                    float4 shift = FLOAT4(own_x + fmax(left * x_slope, right * x_slope), own_x + fmin(left * x_slope, right * x_slope),
                                          own_y + fmax(left * y_slope, right * y_slope), own_y + fmin(left * y_slope, right * y_slope));
                    float least = fmax(fmax(runs.x - shift.x, runs.z - shift.z), (float)first_row_of_part - 64.0f);
                    float most = fmin(fmin(runs.y - shift.y, runs.w - shift.w), (float)last_row_of_part + 64.0f);
                    float low = 1e30f, high = -1e30f;
                    for (uint level = region.z; level < region.w; level++) {
                        float from = fmax(fmax(xs->lows[level] - shift.x, ys->lows[level] - shift.z), least);
                        float to = fmin(fmin(xs->highs[level] - shift.y, ys->highs[level] - shift.w), most);
                        if (from <= to) low = fmin(low, from), high = fmax(high, to);
                    }
                    row = max(FIRST_WHOLE(low), first_row_of_part);
                    last_row = min(LAST_WHOLE(high), last_row_of_part);
                }
                is_done = row > last_row;
                if (is_done) break;

                // A pattern has the period p, so two shifts rotate it to any bit.
                uint64 rotated[MAX_PATTERNS];
                UNROLL for (uint k = 0; k < MAX_PATTERNS; k++) rotated[k] = tested >> k & 1 ? patterns[starts[k] >> 6] : 0;
#define ROTATE(first, end)                                                                \
    UNROLL for (uint k = first; k < end; k++) {                                           \
        uint4 m = moduli[k];                                                              \
        uint of_row = reduce(m.z + row, m.x, m.y) * m.w;                                  \
        uint bit = reduce_fully(m.z + column + of_row + (starts[k] & 63), m.x, m.y);      \
        rotated[k] = rotated[k] >> bit | rotated[k] << (m.x - bit);                       \
    }
                FOR_PLACES(ROTATE)
                uint beyond = ~1u << min(last_column - column, 31);
                int last_in_band = min(last_row, row + BAND_ROWS - 1);
                LOCAL const uint4 *row_shifts = shifts;
                for (; row <= last_in_band; row++, row_shifts += MAX_PATTERNS / 4) {
                    uint rejected = beyond | REJECTED(0, row_shifts) | REJECTED(1, row_shifts) | REJECTED(2, row_shifts);
                    if (pattern_count > 12) rejected |= REJECTED(3, row_shifts);
                    if (~rejected) {
                        uint slot = ADD_ATOMICALLY(&queue_length, 1);
                        if (slot >= QUEUE_WORDS) break;
                        queue[slot] = UINT4(index, column, row, ~rejected);
                    }
                }
                // The queue had no room for this row, so the thread goes on from it once that is emptied.
                if (row <= last_in_band) break;
            }
            BARRIER;
            uint length = queue_length;
            is_queue_full = length > QUEUE_WORDS;
            bool is_due = length >= FULL_QUEUE || plane_count - first_plane <= THREADS;
            BARRIER;
            if (is_due) {
                test_queue(queue, min(length, (uint)QUEUE_WORDS), steps, places, square_classes, patches, cosets,
                           planes, counts, survivors, survivor_capacity);
                if (GROUP_THREAD == 0) queue_length = 0;
            }
            BARRIER;
        } while (is_queue_full);
    }
}
