// Small planes: a thread takes a plane, and tests 64 of its points at a time, place after place.

KERNEL void sieve_small_planes(INPUT(Place) places, INPUT(Triple) triples, INPUT(Plane) planes,
                               OUTPUT(uint) counts, OUTPUT(uint4) list, uint place_count,
                               uint capacity, uint first_tallied, uint end_tallied, uint count) {
    uint index = THREAD;
    if (index >= count) return;
    Plane plane = planes[index];
    Triple triple = triples[plane.triple];
    uint columns = plane.shape & 0xffff, points = columns * (plane.shape >> 16), tests = 0;
    // This divides by `columns` exactly, as there are at most 1,024 points.
    uint reciprocal = (1 << 20) / columns + 1;
    for (uint first = 0; first < points; first += 64) {
        uint64 live = ~(uint64)0 >> (64 - min(points - first, 64u));
        for (uint k = 0; k < place_count && live; k++) {
            uint origin;
            uint4 coefficients = quartic(places + k, triple, plane, &origin);
            Modulus m = UINT2(places[k].p, places[k].reciprocal);
            uint column_step = places[k].column_step, row_step = places[k].row_step;
            for (uint64 rest = live; rest; tests++) {
                uint bit = HIGHEST_BIT_64(rest), row = (first + bit) * reciprocal >> 20;
                uint d = origin + (first + bit - row * columns) * column_step + row * row_step;
                rest ^= (uint64)1 << bit;
                if (!passes(m, places + k, coefficients, reduce(m, d))) live ^= (uint64)1 << bit;
            }
        }
        while (live) {
            uint bit = HIGHEST_BIT_64(live), row = (first + bit) * reciprocal >> 20;
            live ^= (uint64)1 << bit;
            add_survivor(counts, list, capacity, UINT4(0, index, first + bit - row * columns, row));
        }
    }
    if (index >= first_tallied && index < end_tallied) ADD_ATOMICALLY(counts + 1, tests);
}
