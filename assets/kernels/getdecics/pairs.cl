// Makes a bundle of each pair, a thread for each. The conditions on a3 with whole left sides are
// tested in integers. If one of an a3's sizes is too close to its bound to tell, the whole pair is
// left to the host.

// The greatest whole root of a number below 2^48.
FUNCTION int whole_root(int64 square) {
    int64 root = (int64)sqrt((float)square);
    while (root * root > square) root--;
    while ((root + 1) * (root + 1) <= square) root++;
    return (int)root;
}

// The least whole number that is at least a / b, for a positive b.
FUNCTION int64 ceiling_of(int64 a, int64 b) {
    return a > 0 ? (a - 1) / b + 1 : a / b;
}

// The x of the row with this y that lies in the class `c` and is the first from `least_x` on.
FUNCTION int64 first_x(GLOBAL const Parameters *parameters, int2 c, int64 y, int64 least_x) {
    int64 x = c.x + (y - c.y) / parameters->m22 * (int64)parameters->m12;
    return x + ceiling_of(least_x - x, parameters->m11) * (int64)parameters->m11;
}

// The first y of the class `c` from `least_y` on.
FUNCTION int64 first_y(GLOBAL const Parameters *parameters, int2 c, int64 least_y) {
    return c.y + ceiling_of(least_y - c.y, parameters->m22) * parameters->m22;
}

// Writes the admitted a3 and returns their number, or LEFT_TO_HOST. `base` is s3 + 3 a3. If a1 = 0
// they also meet the bound on Tr s5, which then ignores a4. `shifts` is as for `describe`.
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
        // Tr s3 is `middle` - 6 x.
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

// The bundle after those of the pairs is a copy of `canary`.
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
