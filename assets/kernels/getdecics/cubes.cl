// Builds layers of the cubes, which `sieve/cubes.rs` explains. One thread builds each entry. Bit k
// of an entry describes D at a4 = k m11. D has degree 5 in a4, so the thread evaluates it at six
// values of a4, and gets all later values by adding finite differences.

// Returns a + b modulo p, for a + b < 2p.
FUNCTION uint add_modulo(uint a, uint b, uint p) {
    return min(a + b, a + b - p);
}

// Builds the `layers`, which lie end to end in `cubes`. `end_entry` is the index just after the
// last layer.
KERNEL void build_layers(INPUT(Parameters) parameters, INPUT(Layer) layers, OUTPUT(uint4) cubes,
                         uint layer_count, uint end_entry) {
    uint entry = layers[0].first_entry + THREAD, found;
    if (entry >= end_entry) return;
    FIND_LAST(found, layers, first_entry, entry, 0, layer_count)
    Layer layer = layers[found];
    GLOBAL const SievePrime *prime = &parameters->patterns[layer.prime];
    Modulo m = modulo(prime);
    uint p = (uint)m.p, step = parameters->m11 % p;
    uint a5 = (entry - layer.first_entry) / p, a3 = (entry - layer.first_entry) % p;

    uint differences[6];
    UNROLL for (uint k = 0; k < 6; k++) {
        float a[5] = {(float)layer.a1, (float)layer.a2, (float)a3, (float)(k * step), (float)a5};
        centre(m, prime->shift, a);
        differences[k] = least(m, discriminant(m, a[1], a[2], a[3], a[4]));
    }
    UNROLL for (int order = 1; order < 6; order++) {
        UNROLL for (int k = 5; k > 0; k--) {
            if (k >= order) differences[k] = add_modulo(differences[k], p - differences[k - 1], p);
        }
    }
    uint2 before = UINT2(0, 0);
    for (uint chunk = 0; chunk <= CHUNKS; chunk++) {
        uint nonresidue = 0, nonzero = 0;
        for (uint bit = 0; bit < 32; bit++) {
            nonresidue |= is_nonresidue(prime, differences[0]) << bit;
            nonzero |= min(differences[0], 1u) << bit;
            UNROLL for (int k = 0; k < 5; k++) {
                differences[k] = add_modulo(differences[k], differences[k + 1], p);
            }
        }
        if (chunk > 0) cubes[entry * CHUNKS + chunk - 1] = UINT4(before.x, nonresidue, before.y, nonzero);
        before = UINT2(nonresidue, nonzero);
    }
}
