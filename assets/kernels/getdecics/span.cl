// The stretch of a row that is left after the cuts, and its bits in a word, as in `sieve/span.rs`.

#define WORD 31

// Two intervals of p in the row with this q. All candidates lie in `outer`, and the points of
// `inner` surely meet the cuts applied so far. Each interval excludes its end x and includes its
// end y.
typedef struct {
    float q;
    float2 outer, inner;
} Span;

FUNCTION void narrow(Span *span, float at, float inner, float outer) {
    span->inner.x = fmax(span->inner.x, at - inner);
    span->inner.y = fmin(span->inner.y, at + inner);
    span->outer.x = fmax(span->outer.x, at - outer);
    span->outer.y = fmin(span->outer.y, at + outer);
}

FUNCTION float root(float square) {
    return sqrt(fmax(square, 0.0f));
}

// The mask of the points between two edges, in a word whose bit k stands for p = origin + 1 + k.
FUNCTION uint between(float low, float high, float origin) {
    uint first = (uint)fmin(fmax(low - origin, 0.0f), (float)WORD);
    uint end = (uint)fmin(fmax(high - origin, 0.0f), (float)WORD);
    return (~0u << first) & ~(~0u << end);
}

FUNCTION void cut_band(Span *span, float4 band) {
    narrow(span, band.y * span->q + band.x, band.z, band.w);
}

FUNCTION void cut_disc(Span *span, float4 disc) {
    float height = (span->q - disc.y) * (span->q - disc.y);
    narrow(span, disc.x, root(disc.z - height), root(disc.w - height));
}

// Narrows the span to the ring's rim. If the row crosses the ring's hole, the hole's points are
// added to `holes`: x applies to the inner interval, and y to the outer.
FUNCTION void cut_ring(Span *span, Ring ring, float origin, uint2 *holes) {
    float at = ring.band.y * span->q + ring.band.x;
    float middle = (ring.middle.z * span->q + ring.middle.y) * span->q + ring.middle.x;
    narrow(span, at, root(middle + ring.band.z), root(middle + ring.band.w));
    if (middle > ring.band.z) {
        float inner = root(middle - ring.band.z), outer = root(middle - ring.band.w);
        holes->x |= between(at - inner, at + inner, origin);
        holes->y |= between(at - outer, at + outer, origin);
    }
}

// Applies a triple's cuts to one word. Returns the mask of the sure points in x, and the mask of
// the sure and the borderline points in y.
FUNCTION uint2 candidates(Span span, LOCAL const Cuts *cuts, float origin, bool centred) {
    uint2 holes = UINT2(0, 0);
    UNROLL for (int k = 0; k < 3; k++) cut_band(&span, cuts->bands[k]);
    UNROLL for (int k = 0; k < 2; k++) cut_ring(&span, cuts->rings[k], origin, &holes);
    if (!centred) {
        cut_band(&span, cuts->bands[3]);
        cut_ring(&span, cuts->rings[2], origin, &holes);
        cut_disc(&span, cuts->disc);
    }
    return UINT2(between(span.inner.x, span.inner.y, origin) & ~holes.x,
                 between(span.outer.x, span.outer.y, origin) & ~holes.y);
}
