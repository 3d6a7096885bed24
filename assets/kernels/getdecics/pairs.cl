// Lists the triples of each pair and makes them into one bundle. One thread takes each pair. The
// conditions on a3 whose left sides are whole numbers are tested in integers. If some |a3| is too
// close to its bound to tell, the whole pair is left to the host.

// The square root of a number below 2^48, rounded down.
FUNCTION int whole_root(int64 square) {
    int64 root = (int64)sqrt((float)square);
    while (root * root > square) root--;
    while ((root + 1) * (root + 1) <= square) root++;
    return (int)root;
}

// Returns a / b rounded up, for a positive b.
FUNCTION int64 ceiling_of(int64 a, int64 b) {
    return a > 0 ? (a - 1) / b + 1 : a / b;
}

// The least x, from `least_x` on, for which (x, y) lies in the congruence class `c`.
FUNCTION int64 first_x(GLOBAL const Parameters *parameters, int2 c, int64 y, int64 least_x) {
    int64 x = c.x + (y - c.y) / parameters->m22 * (int64)parameters->m12;
    return x + ceiling_of(least_x - x, parameters->m11) * (int64)parameters->m11;
}

// The least y, from `least_y` on, that occurs in the congruence class `c`.
FUNCTION int64 first_y(GLOBAL const Parameters *parameters, int2 c, int64 least_y) {
    return c.y + ceiling_of(least_y - c.y, parameters->m22) * parameters->m22;
}

// Writes the pair's admitted a3 to `a3s`, and returns their number or LEFT_TO_HOST. It goes through
// the disc that the bound on T2(s3) allows, row by row, and tests each point against the other
// conditions. If a1 = 0, then Tr s5 does not depend on a4, so its bound is tested here too.
//
// `base` is s3 + 3 a3. `shifts` receives the range of a1 a3, in the form that `describe` takes.
FUNCTION uint list_triples(GLOBAL const Parameters *parameters, GLOBAL const Pair *pair, Element base,
                           GLOBAL int2 *a3s, float4 *shifts) {
    Element a1 = widened(pair->a1), a2 = widened(pair->a2), a5 = widened(pair->a5);
    bool centred = pair->a1.x == 0 && pair->a1.y == 0;
    int64 d = absolute_discriminant(parameters), base_trace = trace(parameters, base);
    int64 base_y = (int64)base.y, tallest = whole_root(2 * pair->t2_s3 / d);
    uint count = 0;
    int64 y = first_y(parameters, pair->c3, ceiling_of(base_y - tallest, 3));
    for (; 3 * y <= base_y + tallest; y += parameters->m22) {
        int64 height = base_y - 3 * y, widest = whole_root(2 * pair->t2_s3 - d * height * height);
        if (widest > pair->traces[0]) widest = pair->traces[0];
        // Along this row, Tr s3 = `middle` - 6 x.
        int64 middle = base_trace - 3 * y * parameters->w_trace;
        int64 x = first_x(parameters, pair->c3, y, ceiling_of(middle - widest, 6));
        for (; 6 * x <= middle + widest; x += parameters->m11) {
            Element a3 = {(uint64)x, (uint64)y};
            int64 s5 = 5 * trace(parameters, plus(times(parameters, a2, a3), -1, a5));
            if (centred && !is_within(s5, pair->traces[2])) continue;
            int verdict = compare_sizes(parameters, a3, pair->a3_sizes);
            if (verdict < 0) continue;
            if (verdict == 0 || count == pair->room) return LEFT_TO_HOST;
            int2 narrow;
            narrow.x = (int)x, narrow.y = (int)y;
            a3s[pair->first_triple + count++] = narrow;
            float2 shift = parts(parameters, times(parameters, a1, a3));
            *shifts = FLOAT4(fmin(shifts->x, shift.x), fmin(shifts->y, shift.y),
                             fmax(shifts->z, shift.x), fmax(shifts->w, shift.y));
        }
    }
    return count;
}

// Makes one bundle from each pair, and puts a copy of `canary` after the last of them.
KERNEL void list_pairs(INPUT(Parameters) parameters, INPUT(Pair) pairs, INPUT(Bundle) canary,
                       OUTPUT(Bundle) bundles, OUTPUT(int2) a3s, uint pair_count) {
    if (THREAD == pair_count) {
        bundles[THREAD] = *canary;
        a3s[canary->first_triple] = canary->a5;
    }
    if (THREAD >= pair_count) return;
    GLOBAL const Pair *pair = &pairs[THREAD];
    GLOBAL Bundle *bundle = &bundles[THREAD];
    Element a1 = widened(pair->a1), a2 = widened(pair->a2), zero = {0, 0};
    Element base = times(parameters, a1, plus(plus(zero, 3, a2), -1, times(parameters, a1, a1)));
    float4 shifts = FLOAT4(1e30f, 1e30f, -1e30f, -1e30f);
    uint count = list_triples(parameters, pair, base, a3s, &shifts);
    if (count == 0 || count == LEFT_TO_HOST) {
        bundle->triples = 0, bundle->rows = count;
        return;
    }
    float2 heights = describe(parameters, pair, base, shifts, bundle);
    int64 y = first_y(parameters, pair->c4, (int64)ceil(heights.x / parameters->q_per_y));
    int64 last_y = (int64)floor(heights.y / parameters->q_per_y);
    uint rows = y > last_y ? 0 : (uint)((last_y - y) / parameters->m22) + 1;
    bundle->a1 = pair->a1, bundle->a2 = pair->a2, bundle->a5 = pair->a5;
    bundle->corner.x = (int)first_x(parameters, pair->c4, y, 0), bundle->corner.y = (int)y;
    bundle->rows = rows, bundle->triples = rows == 0 ? 0 : count;
    bundle->first_triple = pair->first_triple, bundle->branch = pair->branch;
}
