// Builds planes of the tables of symbols, a thread for each entry. Bit k of an entry describes D
// at a4 = k m11. D has degree 5 in a4, so six values and their differences give the others.

// For a + b < 2p.
FUNCTION uint add_modulo(uint a, uint b, uint p) {
    return min(a + b, a + b - p);
}

// `planes` lie end to end in `tables`, up to `end_entry`.
KERNEL void build_planes(INPUT(Plan) plan, INPUT(Plane) planes, OUTPUT(uint2) tables,
                         uint plane_count, uint end_entry) {
    uint entry = planes[0].first_entry + THREAD, found;
    if (entry >= end_entry) return;
    FIND_LAST(found, planes, first_entry, entry, 0, plane_count)
    Plane plane = planes[found];
    GLOBAL const Prime *prime = &plan->patterns[plane.prime];
    Modulo m = modulo(prime);
    uint p = (uint)m.p, step = plan->m11 % p;
    uint a5 = (entry - plane.first_entry) / p, a3 = (entry - plane.first_entry) % p;

    uint differences[6];
    UNROLL for (uint k = 0; k < 6; k++) {
        float a[5] = {(float)plane.a1, (float)plane.a2, (float)a3, (float)(k * step), (float)a5};
        centre(m, prime->shift, a);
        differences[k] = least(m, discriminant(m, a[1], a[2], a[3], a[4]));
    }
    UNROLL for (int order = 1; order < 6; order++) {
        UNROLL for (int k = 5; k > 0; k--) {
            if (k >= order) differences[k] = add_modulo(differences[k], p - differences[k - 1], p);
        }
    }
    for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        uint nonresidue = 0, nonzero = 0;
        for (uint bit = 0; bit < 32; bit++) {
            nonresidue |= is_nonresidue(prime, differences[0]) << bit;
            nonzero |= min(differences[0], 1u) << bit;
            UNROLL for (int k = 0; k < 5; k++) {
                differences[k] = add_modulo(differences[k], differences[k + 1], p);
            }
        }
        tables[entry * CHUNKS + chunk] = UINT2(nonresidue, nonzero);
    }
}
