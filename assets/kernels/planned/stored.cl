// Finds the stored region of one a4, as `src/kinds/planned/sieve/stored/lookup.rs` does. `file.rs`, which
// is beside that file, describes the words of `regions`.

#define MAP_BITS 40
#define CELL_BITS 12
#define P4_ZERO 128
#define FULL_LIMIT 255u
#define LEAST_LIMIT 64u
#define FIRST_BLOCK_WORD 1024
#define REAL_P2_CELLS 128
#define REAL_P3_CELLS 80

#define SIZE(entry) ((entry) >> 16 & 0xff)
#define P5_PART(entry, k) ((float)((int)((entry) << (24 - 8 * (k))) >> 24))

// The entry in a column and a row of a block, which is empty outside the block.
FUNCTION uint block_entry(PLAIN_INPUT(uint) regions, PLAIN_INPUT(uint) block, int column, int row) {
    uint shape = block[1], columns = shape >> 16 & 0xff;
    uint x = column - (shape & 0xff), y = row - (shape >> 8 & 0xff);
    return x < columns && y < shape >> 24 ? regions[block[0] + x + y * columns] : 0;
}

// The value of a map of p4, in cells with CELL_BITS fractional bits.
FUNCTION int stored_p4(PLAIN_INPUT(StoredLookup) stored, uint i, uint x, uint y) {
    return (int)((stored->p4_maps[i][0] + stored->p4_maps[i][1] * x + stored->p4_maps[i][2] * y) >> (MAP_BITS - CELL_BITS));
}

// The entry of an imaginary K, or that of the first embedding of a real K. It is empty if the second
// embedding leaves too little of the size limit.
FUNCTION uint first_entry(PLAIN_INPUT(uint) regions, PLAIN_INPUT(StoredLookup) stored, uint is_real, uint signs,
                          const int *p4) {
    int first = (p4[0] >> CELL_BITS) + P4_ZERO, second = (p4[1] >> CELL_BITS) + P4_ZERO;
    uint entry = block_entry(regions, stored->blocks[0], first, is_real ? (int)(signs & 1) : second);
    if (!is_real) return entry;
    uint other = block_entry(regions, stored->blocks[1], second, signs >> 1);
    return SIZE(entry) + SIZE(other) >= FULL_LIMIT ? entry : 0;
}

FUNCTION uint limit_left(uint limit, uint entry) {
    return max(FULL_LIMIT - (limit * (FULL_LIMIT - SIZE(entry)) >> 8), LEAST_LIMIT);
}

// The least and the greatest value of the first coordinate, and of the second, widened by the patch's
// margins. If there is no region, the first is above the second.
FUNCTION float4 stored_rectangle(PLAIN_INPUT(uint) regions, PLAIN_INPUT(Patch) patch, uint is_real, uint signs,
                                 uint x, uint y) {
    PLAIN_INPUT(StoredLookup) stored = &patch->stored;
    int p4[2];
    p4[0] = stored_p4(stored, 0, x, y), p4[1] = stored_p4(stored, 1, x, y);
    uint entry = first_entry(regions, stored, is_real, signs, p4);
    float lows[2], highs[2];
    if (is_real) {
        uint limit = FULL_LIMIT;
        UNROLL for (uint lookup = 0; lookup < 3; lookup++) {
            uint i = 1 - lookup % 2;
            limit = limit_left(limit, entry);
#define CELL(value, k) ((int)((value) * BITS_FLOAT(regions[4 * limit + k])) >> CELL_BITS)
            int p2 = min(max(CELL(stored->sizes[i][0], 0) + REAL_P2_CELLS / 2, 0), REAL_P2_CELLS - 1);
            int p3 = min(CELL(stored->sizes[i][1], 1), REAL_P3_CELLS - 1);
            PLAIN_INPUT(uint) block = regions + FIRST_BLOCK_WORD + 2 * (p2 * REAL_P3_CELLS + p3);
            if (SIZE(entry)) entry = block_entry(regions, block, CELL((float)p4[i], 2) + P4_ZERO, signs >> i & 1);
#undef CELL
            float factor = BITS_FLOAT(regions[4 * limit + 3]) * stored->p5_map[i][i];
            lows[i] = fmin(P5_PART(entry, 0) * factor, P5_PART(entry, 1) * factor);
            highs[i] = fmax(P5_PART(entry, 0) * factor, P5_PART(entry, 1) * factor);
        }
    } else {
        UNROLL for (uint i = 0; i < 2; i++) {
            float centre = stored->p5_map[i][0] * P5_PART(entry, 0) + stored->p5_map[i][1] * P5_PART(entry, 1);
            float reach = stored->sizes[0][i] * (float)SIZE(entry);
            lows[i] = centre - reach, highs[i] = centre + reach;
        }
    }
    if (!SIZE(entry)) return FLOAT4(1, 0, 1, 0);
    return FLOAT4(lows[0] - patch->margins[0], highs[0] + patch->margins[0], lows[1] - patch->margins[1],
                  highs[1] + patch->margins[1]);
}
