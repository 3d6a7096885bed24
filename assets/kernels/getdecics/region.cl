// Makes the cuts for the conditions on a4 that all of a pair's triples share. `sieve/region.rs`
// does the same on the host.
//
// The host computes in double precision, and rounds each coefficient once. Here each coefficient is
// a few products and quotients of exact integers, without cancellation, and errs by less than 32
// roundings. So the margins here are 64 roundings, where the host's are 16.

#define SLACK (64.0f * UNIT)
#define OPEN FLOAT4(0.0f, 0.0f, 1e15f, 1e15f)

FUNCTION float4 shared_disc(float reach, float2 middle, float radius) {
    float margin = 2.0f * SLACK * (reach + fabs(middle.x) + fabs(middle.y) + radius);
    float inner = fmax(radius - margin, 0.0f), outer = radius + margin;
    return FLOAT4(middle.x, middle.y, inner * inner, outer * outer);
}

FUNCTION float4 shared_band(float reach, float at, float slope, float half_width) {
    float margin = SLACK * (fabs(at) + (fabs(slope) + 1.0f) * reach + half_width);
    return FLOAT4(at, slope, half_width - margin, half_width + margin);
}

// Moves a bound on a whole number halfway to the next integer, and halves it. The result is rounded
// only once.
FUNCTION float halved(int64 bound) {
    return (float)(2 * bound + 1) * 0.25f;
}

// Writes the ring for the bound on b9^2 - 2 b8 b10. `base` is s3 + 3 a3.
FUNCTION void describe_inverse_ring(GLOBAL const Parameters *parameters, GLOBAL const Pair *pair,
                                    Element base, float reach, GLOBAL Bundle *bundle) {
    float sign = parameters->tau_squared, per_step = parameters->per_step;
    Element exact = widened(pair->a5);
    float b10 = (float)trace_with(parameters, exact, exact) * 0.5f;
    float2 a5 = parts(parameters, exact), square = parts(parameters, times(parameters, exact, exact));
    float leading = copysign(fmax(fabs(square.x), FLATTEST_RING * fabs(square.y)), square.x);
    float per_leading = 1.0f / leading, slope = sign * square.y * per_leading;
    // For a real K the curvature equals slope^2 - 1. That difference would cancel, so it is
    // computed from b10.
    float curvature = sign > 0.0f ? -(b10 * per_leading) * (b10 * per_leading)
                                  : slope * slope + square.x * per_leading;
    float weight = 2.0f * (b10 * per_leading) * per_step * per_step;
    float by_p = weight * a5.x, by_q = -sign * weight * a5.y;

    float2 shift_of_a3 = parts(parameters, base);
    float s3 = sqrt((float)pair->t2_s3 * 0.5f);
    float by_a3 = fabs(by_p) * (fabs(shift_of_a3.x) + s3) + fabs(by_q) * (fabs(shift_of_a3.y) + s3);
    float middle = by_a3 * 0.334f + fabs(curvature) * reach * reach;
    float farthest = reach * (1.0f + fabs(slope));
    float width = (single(pair->inverse_squares) + 0.5f) * 0.5f * fabs(per_leading) * per_step * per_step;
    width = fmin(width, 2.0f * (farthest * farthest + middle));
    float shift = SLACK * farthest;
    float margin = SLACK * (middle + width) + shift * (2.0f * sqrt(middle + width) + shift)
        + fabs((leading - square.x) * per_leading) * reach * reach;
    bundle->inverse_weights[0] = by_p, bundle->inverse_weights[1] = by_q;
    bundle->inverse_ring = FLOAT4(slope, curvature, width - margin, width + margin);
}

// Writes the shared conditions into `bundle`. Returns the least q of its candidates in x, and the
// greatest in y. `shifts` holds the least p and the least q of a1 a3 over the bundle's triples, and
// then the greatest of each.
FUNCTION float2 describe(GLOBAL const Parameters *parameters, GLOBAL const Pair *pair, Element base,
                         float4 shifts, GLOBAL Bundle *bundle) {
    float per_step = parameters->per_step;
    Element a1 = widened(pair->a1), a2 = widened(pair->a2), square = times(parameters, a1, a1);
    // `middle` starts as s4 + 4 a4 - 4 a1 a3, which depends only on a1 and a2.
    float2 middle = parts(parameters, plus(times(parameters, square, plus(square, -4, a2)), 2, times(parameters, a2, a2)));
    middle.x *= 0.25f * per_step, middle.y *= 0.25f * per_step;
    float radius = pair->s4_radius;
    bool centred = pair->a1.x == 0 && pair->a1.y == 0;
    if (!centred) {
        // This disc only has to contain the discs of all the triples, so the error of its centre is
        // added to its radius.
        float across = shifts.z - shifts.x, up = shifts.w - shifts.y;
        float terms = fabs(shifts.x) + fabs(shifts.y) + fabs(shifts.z) + fabs(shifts.w);
        radius += 0.5f * per_step * sqrt(across * across + up * up)
            + SLACK * (fabs(middle.x) + fabs(middle.y) + terms * per_step);
        middle.x += 0.5f * per_step * (shifts.x + shifts.z);
        middle.y += 0.5f * per_step * (shifts.y + shifts.w);
    }
    float first = single(pair->a4_sizes[0]) * per_step, second = single(pair->a4_sizes[1]) * per_step;
    float size = (first + second) * 0.5f;
    float reach = fmin(size, fmax(fabs(middle.x), fabs(middle.y)) + radius) * (1.0f + SLACK) + 2.0f;

    // The bound on b9 = Tr(a4 conj(a5)) is a band. It is divided by the part p of a5, so if that is
    // nearly 0, it is replaced by a number whose effect is smaller than the margin.
    float2 a5 = parts(parameters, widened(pair->a5)), origin;
    origin.x = origin.y = 0.0f;
    float b9 = halved(pair->b9) * per_step;
    float per_slope = 1.0f / copysign(fmax(fabs(a5.x), UNIT * (fabs(a5.y) + b9 / reach)), a5.x);
    bool is_real = parameters->tau_squared > 0.0f;
    bundle->bands[0] = shared_band(reach, 0.0f, parameters->tau_squared * a5.y * per_slope, b9 * fabs(per_slope));
    bundle->bands[1] = centred ? shared_band(reach, middle.x, 0.0f, halved(pair->traces[1]) * 0.25f * per_step) : OPEN;
    bundle->bands[2] = is_real ? shared_band(reach, 0.0f, -1.0f, first) : OPEN;
    bundle->bands[3] = is_real ? shared_band(reach, 0.0f, 1.0f, second) : OPEN;
    bundle->discs[0] = shared_disc(reach, middle, radius);
    bundle->discs[1] = is_real ? OPEN : shared_disc(reach, origin, first);
    bundle->reach = reach, bundle->s4_radius = pair->s4_radius;
    UNROLL for (int k = 0; k < 6; k++) bundle->half_traces[k] = halved(pair->traces[k + 1]);
    describe_inverse_ring(parameters, pair, base, reach, bundle);

    float margin = SLACK * (size + fabs(middle.y) + radius);
    float2 heights;
    heights.x = fmax(middle.y - radius, -size) - margin, heights.y = fmin(middle.y + radius, size) + margin;
    return heights;
}
