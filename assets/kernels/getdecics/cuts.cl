// Makes the cuts for the conditions on a4 that depend on a3. `sieve/cuts.rs` does the same on CPUs,
// and explains the formulas and their margins.

#define ROUNDING (16.0f * UNIT)

// An element p + q tau, with a `size` that is computed like |p| + |q| but as if no terms ever
// cancelled.
typedef struct {
    float p, q, size;
} Tracked;

typedef struct {
    float tau_squared, step, reach, rounding;
} CutMaker;

FUNCTION Tracked whole(float value) {
    Tracked a = {value, 0.0f, value};
    return a;
}

FUNCTION Tracked element(GLOBAL const Parameters *parameters, int2 a) {
    float p = (float)a.y * ((float)parameters->w_trace * 0.5f) + (float)a.x;
    float q = (float)a.y * parameters->half_root_d;
    Tracked tracked = {p, q, fabs(p) + fabs(q)};
    return tracked;
}

FUNCTION Tracked scaled(Tracked a, float factor) {
    Tracked product = {a.p * factor, a.q * factor, a.size * fabs(factor)};
    return product;
}

// One step of Newton's recurrence: subtracts from `sum` each a[i] earlier[k - i] with 0 < i < k.
FUNCTION Tracked recurrence(CutMaker c, Tracked sum, const Tracked *a, const Tracked *earlier, int k) {
    UNROLL for (int i = 1; i <= 5; i++) {
        if (i != 4 && i < k) {
            Tracked b = earlier[k - i];
            sum.p -= a[i].p * b.p + c.tau_squared * a[i].q * b.q;
            sum.q -= a[i].p * b.q + a[i].q * b.p;
            sum.size += a[i].size * b.size;
        }
    }
    return sum;
}

// The band of those a4 for which |Tr(fixed + linear a4)| is at most twice `bound`.
FUNCTION float4 band(CutMaker c, Tracked fixed, Tracked linear, float bound) {
    float total = linear.size * c.step * c.reach + (fixed.size + bound);
    float per_slope = 1.0f / fmax(fabs(linear.p) * c.step, UNIT * total / c.reach);
    float against = -copysign(per_slope, linear.p), error = c.rounding * total;
    return FLOAT4(fixed.p * against, c.tau_squared * linear.q * c.step * against,
                  (bound - error) * per_slope, (bound + error) * per_slope);
}

// The ring of those a4 for which |Tr(fixed + linear a4 + alpha a4^2)| is at most twice `bound`.
FUNCTION Ring ring(CutMaker c, Tracked fixed, Tracked linear, Tracked alpha, float bound) {
    float span = c.step * c.reach;
    float total = (alpha.size * (span + span) + linear.size) * span + (fixed.size + bound);
    float leading = fmax(fabs(alpha.p), FLATTEST_RING * fabs(alpha.q));
    float per_leading = 1.0f / (leading * c.step * c.step);
    float against = -copysign(per_leading, alpha.p);
    float at = linear.p * c.step * against * 0.5f;
    float slope = c.tau_squared * alpha.q * c.step * c.step * against;
    float farthest = fabs(slope) * c.reach + (fabs(at) + c.reach);
    float error = (c.rounding * total + (leading - fabs(alpha.p)) * span * span) * per_leading
        + 4.0f * ROUNDING * farthest * farthest;
    float width = bound * per_leading;
    Ring ring;
    ring.band = FLOAT4(at, slope, width - error, width + error);
    ring.middle = FLOAT4(at * at + fixed.p * against,
                         (at + at) * slope + c.tau_squared * linear.q * c.step * against,
                         slope * slope + c.tau_squared * alpha.p * c.step * c.step * against, 0.0f);
    return ring;
}

FUNCTION float4 disc(CutMaker c, Tracked t4, float radius) {
    float scale = 0.25f / c.step;
    float margin = c.rounding * t4.size * scale + 2.0f * ROUNDING * (c.reach + radius);
    float inner = fmax(radius - margin, 0.0f), outer = radius + margin;
    return FLOAT4(t4.p * scale, t4.q * scale, inner * inner, outer * outer);
}

FUNCTION void write_cuts(GLOBAL const Parameters *parameters, GLOBAL const Bundle *bundle, int2 a3,
                         LOCAL Cuts *cuts) {
    bool centred = is_centred(bundle);
    CutMaker c = {parameters->tau_squared, (float)parameters->m11, bundle->reach, (centred ? 64.0f : 128.0f) * UNIT};
    Tracked zero = whole(0.0f), a[6], t[10], h[6];
    a[0] = a[4] = t[0] = zero;
    a[1] = element(parameters, bundle->a1);
    a[2] = element(parameters, bundle->a2);
    a[3] = element(parameters, a3);
    a[5] = element(parameters, bundle->a5);
    h[0] = whole(1.0f);
    // Compute the power sums t and the complete symmetric sums h of the quintic with a4 = 0.
    UNROLL for (int k = 1; k <= 5; k++) {
        t[k] = recurrence(c, scaled(a[k], -(float)k), a, t, k);
        h[k] = recurrence(c, scaled(a[k], -1.0f), a, h, k);
    }
    UNROLL for (int k = 6; k <= 9; k++) t[k] = recurrence(c, zero, a, t, k);

#define LINEAR(k) scaled(h[k - 4], -(float)k)
#define BAND(k) band(c, t[k], LINEAR(k), bundle->half_traces[k - 4])
#define RING(k, alpha) ring(c, t[k], LINEAR(k), alpha, bundle->half_traces[k - 4])
    float4 inverse = bundle->inverse_ring;
    float middle = a[3].p * bundle->inverse_weights[0] + a[3].q * bundle->inverse_weights[1];
    cuts->rings[0].band = FLOAT4(0.0f, inverse.x, inverse.z, inverse.w);
    cuts->rings[0].middle = FLOAT4(middle, 0.0f, inverse.y, 0.0f);
    cuts->rings[1] = RING(8, whole(4.0f));
    cuts->bands[0] = BAND(6);
    cuts->bands[1] = BAND(7);
    if (centred) {
        cuts->bands[2] = BAND(9);
    } else {
        cuts->bands[2] = BAND(5);
        cuts->bands[3] = BAND(4);
        cuts->rings[2] = RING(9, scaled(a[1], -9.0f));
        cuts->disc = disc(c, t[4], bundle->s4_radius);
    }
}
