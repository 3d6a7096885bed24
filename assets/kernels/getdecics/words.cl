// Covers a bundle's rows with words, as `sieve/words.rs` does on CPUs. One thread takes each row.

// The most words that a group lists at a time. Few bundles have more words than this.
#define LISTED_WORDS 128

// The words that a group has listed.
typedef struct {
    // For each word, the two outer edges of its row's span, and then the two inner edges.
    float4 edges[LISTED_WORDS];
    // For each word: its q and the p before its bit 0, as the bits of floats, and then the a4 at
    // its bit 0.
    uint4 places[LISTED_WORDS];
    // For each word, a byte for each ideal, with the bit of that ideal's patterns at which the word
    // starts.
    uint4 cursors[LISTED_WORDS];
    uint2 more_cursors[LISTED_WORDS];
    // How many words the threads have tried to add. It passes LISTED_WORDS if the list is full.
    uint count;
} Words;

// A row, with the columns from `column` to `last` that no word covers yet.
typedef struct {
    Span span;
    int x, y, column, last;
    float start;
} Row;

// Applies the bundle's shared cuts to its row with this number. A number from `rows` on gives an
// empty row.
FUNCTION Row cut_row(GLOBAL const Parameters *parameters, GLOBAL const Bundle *bundle, uint number,
                     uint rows) {
    Row row;
    row.column = 1, row.last = 0;
    if (number >= rows) return row;
    row.x = (int)((bundle->corner.x + (int64)number * parameters->m12) % parameters->m11);
    row.y = (int)(bundle->corner.y + (int64)number * parameters->m22);
    float trace = (float)(2 * (int64)row.x + (int64)row.y * parameters->w_trace);
    row.start = trace * 0.5f * parameters->per_step;
    Span span;
    span.q = (float)row.y * parameters->q_per_y;
    span.outer.x = span.inner.x = -bundle->reach;
    span.outer.y = span.inner.y = bundle->reach;
    UNROLL for (int k = 0; k < 2; k++) cut_disc(&span, bundle->discs[k]);
    UNROLL for (int k = 0; k < 4; k++) cut_band(&span, bundle->bands[k]);
    bool is_empty = span.outer.x >= span.outer.y;
    row.column = is_empty ? 1 : (int)floor(span.outer.x - row.start) + 1;
    row.last = is_empty ? 0 : (int)floor(span.outer.y - row.start);
    row.span = span;
    return row;
}

// Adds words of `row` to the list, until the row ends or the list is full.
FUNCTION void list_words(GLOBAL const Parameters *parameters, LOCAL Words *words, Row *row, uint depth) {
    for (; row->column <= row->last; row->column += WORD) {
        uint slot = ADD_ATOMICALLY(&words->count, 1u);
        if (slot >= LISTED_WORDS) break;
        int x = (int)(row->x + (int64)row->column * parameters->m11);
        uint cursors[IDEALS / 4] = {0};
        UNROLL for (uint ideal = 0; ideal < IDEALS; ideal++) {
            if (ideal >= 2 * depth) continue;
            GLOBAL const SievePrime *prime = &parameters->patterns[ideal / 2];
            Modulo m = modulo(prime);
            uint cursor = least(m, image(m, prime->roots[ideal % 2], x, row->y) * prime->per_step);
            cursors[ideal / 4] |= cursor << (ideal % 4 * 8);
        }
        Span span = row->span;
        float origin = row->start + (float)(row->column - 1);
        words->edges[slot] = FLOAT4(span.outer.x, span.outer.y, span.inner.x, span.inner.y);
        words->places[slot] = UINT4(FLOAT_BITS(span.q), FLOAT_BITS(origin), (uint)x, (uint)row->y);
        words->cursors[slot] = UINT4(cursors[0], cursors[1], cursors[2], cursors[3]);
        words->more_cursors[slot] = UINT2(cursors[4], cursors[5]);
    }
}
