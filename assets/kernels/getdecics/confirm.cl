// The second stage of the sieve, as in `sieve/confirm.rs`. One thread takes each point that passed
// the first stage. It computes Norm(D) modulo one prime after another, until no square class fits
// or the primes run out.

KERNEL void confirm_points(INPUT(Parameters) parameters, INPUT(Bundle) bundles, INPUT(int2) a3s,
                           INPUT(uint4) waiting, OUTPUT(Tally) tallies, OUTPUT(Lengths) lengths,
                           OUTPUT(Point) survivors, uint capacity) {
    // If the list has overflowed, the host will run the batch again, so no point needs to be
    // tested.
    uint count = lengths->waiting <= capacity ? lengths->waiting : 0;
    for (uint slot = THREAD; slot < count; slot += THREADS) {
        uint4 point = waiting[slot];
        GLOBAL const Bundle *bundle = &bundles[point.x];
        int2 g[5];
        g[0] = bundle->a1;
        g[1] = bundle->a2;
        g[2] = a3s[point.y];
        g[3].x = (int)point.z;
        g[3].y = (int)point.w;
        g[4] = bundle->a5;
        bool centred = is_centred(bundle);

        uint classes = ~0u, tests = 0;
        while (classes != 0 && tests < parameters->confirming_count) {
            GLOBAL const SievePrime *prime = &parameters->confirming[tests++];
            Modulo m = modulo(prime);
            float norm = 1.0f;
            UNROLL for (int side = 0; side < 2; side++) {
                float a[5];
                UNROLL for (int k = 0; k < 5; k++) a[k] = image(m, prime->roots[side], g[k].x, g[k].y);
                if (!centred) centre(m, prime->shift, a);
                norm *= discriminant(m, a[1], a[2], a[3], a[4]);
            }
            classes &= allowed(prime, least(m, norm));
        }
        ADD_ATOMICALLY(&tallies[point.x].tests, tests);
        if (classes != 0) {
            ADD_ATOMICALLY(&tallies[point.x].survivors, 1u);
            survivors[ADD_ATOMICALLY(&lengths->survivors, 1u)] = host_point(point, g[2]);
        }
    }
}
