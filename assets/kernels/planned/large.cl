// Large planes: a work-group of any size takes a plane, with its patterns in local memory.
//
// A word of a pattern says which of 32 rows pass in one column, and every band of 32 rows is the
// same pattern, shifted. So 32 points cost one load and one AND for each place.

// These are as in `src/kinds/planned/sieve/places.rs`.
#define MAX_DEPTH 16
#define PATTERN_WORDS 7168
#define PATTERN_OVERLAP 128
// A team of this many threads takes a band, so that their loads fall in different banks. They never
// exchange anything, so a team need not be a warp.
#define TEAM 32

KERNEL void sieve_large_planes(INPUT(Place) places, INPUT(Triple) triples, INPUT(Plane) planes,
                               OUTPUT(uint) counts, OUTPUT(uint4) list, INPUT(uint2) outlines,
                               uint place_count, uint capacity, uint first_tallied,
                               uint end_tallied) {
    SHARED uint words[PATTERN_WORDS], bits[PATTERN_WORDS / 32];
    SHARED uint4 quartics[MAX_PLACES];
    // The modulus, the d of the first point, and the steps of a column and a row in 16 bits each.
    SHARED uint4 steps[MAX_PLACES];
    // The modulus, the columns by which a band is shifted, and the pattern's first word.
    SHARED uint4 cursors[MAX_DEPTH];

    uint thread = GROUP_THREAD, threads = GROUP_THREADS;
    Plane plane = planes[GROUP];
    uint outline = plane.shape & 0x7fffffff, rows = outlines[outline].x, depth = outlines[outline].y;
    for (uint k = thread; k < place_count; k += threads) {
        uint origin, row_step = places[k].row_step;
        Modulus m = UINT2(places[k].p, places[k].reciprocal);
        quartics[k] = quartic(places + k, triples[plane.triple], plane, &origin);
        steps[k] = UINT4(m.x, m.y, origin, places[k].column_step | row_step << 16);
        uint shift = reduce_fully(m, 32 * row_step * places[k].over_column_step);
        if (k < depth) cursors[k] = UINT4(m.x, m.y, shift, places[k].first_word);
    }
    BARRIER;

    // Bit r of a place is for row r of the first column, for one period and a word more.
    uint bit_words = depth ? places[depth - 1].first_bit_word + places[depth - 1].p / 32 + 2 : 0;
    for (uint index = thread; index < bit_words; index += threads) {
        uint k;
        FIND_LAST(k, places, first_bit_word, index, 0, depth);
        uint4 step = steps[k], coefficients = quartics[k];
        Modulus m = UINT2(step.x, step.y);
        uint d = step.z + 32 * (index - places[k].first_bit_word) * (step.w >> 16), word = 0;
        for (uint bit = 0; bit < 32; bit++, d += step.w >> 16) {
            word |= passes(m, places + k, coefficients, reduce(m, d)) << bit;
        }
        bits[index] = word;
    }
    BARRIER;

    // Column t is the first column from some row on.
    for (uint k = 0; k < depth; k++) {
        uint4 cursor = cursors[k];
        Modulus m = UINT2(cursor.x, cursor.y);
        uint slope = reduce(m, places[k].column_step * places[k].over_row_step);
        uint first = places[k].first_bit_word;
        for (uint t = thread; t < m.x + PATTERN_OVERLAP; t += threads) {
            uint row = reduce_fully(m, t * slope), low = first + row / 32;
            words[cursor.w + t] = WINDOW(bits[low], bits[low + 1], row);
        }
    }
    BARRIER;

    uint tests = 0;
    for (uint task = thread; task < (rows + 31) / 32 * TEAM; task += threads) {
        uint band = task / TEAM, member = task % TEAM;
        uint2 columns = outlines[outline + 1 + band];
        uint present = ~0u >> (32 - min(rows - 32 * band, 32u));
        for (uint first = columns.x; first < columns.y; first += 4 * TEAM) {
            uint a = present, b = present, c = present, d = present;
            for (uint k = 0; k < depth; k++) {
                uint4 cursor = cursors[k];
                uint t = reduce_fully(UINT2(cursor.x, cursor.y), first + band * cursor.z);
                t += cursor.w + member;
                a &= words[t], b &= words[t + TEAM];
                c &= words[t + 2 * TEAM], d &= words[t + 3 * TEAM];
            }
            // One loop takes the points of all four words, so that the threads diverge less.
            for (uint column = first + member; (a | b | c | d) && column < columns.y;) {
                if (!a) {
                    a = b, b = c, c = d, d = 0, column += TEAM;
                    continue;
                }
                uint bit = HIGHEST_BIT(a), row = 32 * band + bit, k = depth;
                a ^= 1u << bit;
                for (; k < place_count; k++) {
                    uint4 step = steps[k];
                    Modulus m = UINT2(step.x, step.y);
                    uint moved = reduce(m, column) * (step.w & 0xffff) + row * (step.w >> 16);
                    tests++;
                    if (!passes(m, places + k, quartics[k], reduce(m, step.z + moved))) break;
                }
                if (k == place_count) add_survivor(counts, list, capacity, UINT4(1, GROUP, column, row));
            }
        }
    }
    if (GROUP >= first_tallied && GROUP < end_tallied) ADD_ATOMICALLY(counts + 1, tests);
}
