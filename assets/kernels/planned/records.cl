// The records of the plane sieve. `src/kinds/planned/sieve/records.rs` describes their fields.

#define MAX_TABLES 6
#define MAX_PATTERNS 16
#define LEVELS 16

typedef struct {
    uint primes[MAX_PATTERNS], reciprocals[MAX_PATTERNS], biases[MAX_PATTERNS];
    uint row_steps[MAX_PATTERNS];
    uint a4_factors[2][MAX_PATTERNS], a5_factors[2][MAX_PATTERNS];
    uint scales[3][MAX_PATTERNS], table_starts[MAX_PATTERNS];
} PatternSteps;

typedef struct {
    uint columns[2], rows[2], shift, bias, first_index, all_cells;
    int a5_terms[32][2];
} TableLookup;

typedef struct {
    int a4_basis[2][2], a5_basis[2][2];
    float frame[2][2], slopes[2], row_weights[2], column_factor, w[2][2], root_scale;
    uint is_real, pattern_count, table_count;
    PatternSteps patterns;
    TableLookup tables[MAX_TABLES];
} Steps;

typedef struct {
    uint p, reciprocal, bias, w, fifth;
    uint rejected[2][16];
} Place;

typedef struct {
    uint64 symbols, places;
    uint signs, is_special, keeps_large, padding;
} SquareClass;

typedef struct {
    int64 p4_maps[2][3];
    uint blocks[2][2];
    float sizes[2][2], p5_map[2][2];
} StoredLookup;

typedef struct {
    StoredLookup stored;
    int64 cell_maps[2][3];
    uint cell_shift, cell_counts[2], first_cell;
    int triple[3][2], low[2];
    uint extent[2];
    int specials[2][2];
    uint first_candidate, first_coset, candidates, columns;
    int a5_origin[2];
    float coordinates[2][3], margins[2];
} Patch;

typedef struct {
    uint patch, square_class;
    int a4[2], a5_offset[2];
    uint first_masks[MAX_TABLES];
} Coset;

typedef struct {
    float lows[LEVELS], highs[LEVELS], runs[2][2][2];
} Side;

// All the kernels take these buffers. A cell is a `CellSide` in one word. `counts` has the survivors, and
// then for each launch its planes and the times that planes found no room. A plane is its coset, its
// candidate and its a5 offset, and a survivor is the same with its whole a5. `origins` has what
// `find_origins` computes for each patch and each place.
#define BUFFERS                                                                              \
    INPUT(Steps) steps, INPUT(Place) places, INPUT(unsigned short) mask_positions,           \
    INPUT(SquareClass) square_classes, INPUT(Patch) patches, INPUT(Coset) cosets,            \
    INPUT(uint) masks, INPUT(uint) cells, INPUT(Side) sides, INPUT(uint64) patterns,         \
    INPUT(uint) regions, OUTPUT(uint) counts, OUTPUT(uint4) planes, OUTPUT(uint4) survivors,\
    OUTPUT(uint2) origins

// A residue of x below 2·m, given m and ⌊(2³² − 1)/m⌋.
FUNCTION uint reduce(uint x, uint m, uint reciprocal) {
    return x - HIGH_PRODUCT(x, reciprocal) * m;
}

// The least residue of x.
FUNCTION uint reduce_fully(uint x, uint m, uint reciprocal) {
    uint rest = reduce(x, m, reciprocal);
    return min(rest, rest - m);
}
