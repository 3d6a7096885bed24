// From the cosets of a listing to their planes, as in `src/kinds/planned/sieve/planes.rs`.

// The a4 of a coset's candidate.
FUNCTION uint2 candidate_a4(PLAIN_INPUT(Steps) steps, PLAIN_INPUT(Patch) patch, PLAIN_INPUT(Coset) coset,
                            uint candidate) {
    uint row = candidate / patch->columns, column = candidate - row * patch->columns;
    return UINT2(coset->a4[0] + column * steps->a4_basis[0][0] + row * steps->a4_basis[1][0],
                 coset->a4[1] + column * steps->a4_basis[0][1] + row * steps->a4_basis[1][1]);
}

// The indices of the two sides of a region, its first level and the one after its last, for the a4
// with the components x and y above the patch's least. An a4 that has no region gets no levels.
FUNCTION uint4 find_region(PLAIN_INPUT(Steps) steps, PLAIN_INPUT(Patch) patch, PLAIN_INPUT(uint) cells,
                           uint signs, uint x, uint y) {
    if (x > patch->extent[0] || y > patch->extent[1]) return UINT4(0, 0, 0, 0);
#define INDEX(k) \
    (uint64)((patch->cell_maps[k][0] + patch->cell_maps[k][1] * x + patch->cell_maps[k][2] * y) >> patch->cell_shift)
    uint64 i = INDEX(0), j = INDEX(1);
#undef INDEX
    uint columns = patch->cell_counts[0];
    if (i >= columns || j >= patch->cell_counts[1]) return UINT4(0, 0, 0, 0);
    if (steps->is_real) {
        uint first = cells[patch->first_cell + (uint)i], second = cells[patch->first_cell + columns + (uint)j];
        return UINT4(first & 0xffff, second & 0xffff, first >> (16 + 8 * (signs & 1)) & 0xff,
                     LEVELS - (second >> (16 + 4 * (signs & 2)) & 0xff));
    }
    uint cell = cells[patch->first_cell + (uint)i + (uint)j * columns];
    return UINT4(cell & 0xffff, (cell & 0xffff) + 1, cell >> 16 & 0xff, LEVELS - (cell >> 24));
}

// A thread takes one candidate a4. If that has a region, the thread looks up a mask in each table, and
// lists a plane for every way to take one bit from each mask. A candidate whose planes do not fit the
// list is counted instead.
KERNEL void list_planes(BUFFERS, uint counter, uint capacity, uint first, uint end, uint patch_count) {
    uint number = first + THREAD, patch_index;
    if (THREAD >= end - first) return;
    FIND_LAST(patch_index, patches, first_candidate, number, 0, patch_count);
    PLAIN_INPUT(Patch) patch = patches + patch_index;
    uint in_patch = number - patch->first_candidate, coset_in_patch = in_patch / patch->candidates;
    uint candidate = in_patch - coset_in_patch * patch->candidates;
    uint coset_index = patch->first_coset + coset_in_patch;
    PLAIN_INPUT(Coset) coset = cosets + coset_index;
    PLAIN_INPUT(SquareClass) square_class = square_classes + coset->square_class;
    uint2 a4 = candidate_a4(steps, patch, coset, candidate);
    uint4 region = find_region(steps, patch, cells, square_class->signs, a4.x - patch->low[0], a4.y - patch->low[1]);
    if (region.z >= region.w) return;
    for (uint k = 0; k < 2 * square_class->is_special; k++) {
        if (a4.x == (uint)patch->specials[k][0] && a4.y == (uint)patch->specials[k][1]) return;
    }

    uint table_count = steps->table_count, count = 1, all[MAX_TABLES], rests[MAX_TABLES];
    UNROLL for (uint k = 0; k < MAX_TABLES; k++) {
        all[k] = 1;
        if (k < table_count) {
            PLAIN_INPUT(TableLookup) table = steps->tables + k;
            uint y = reduce_fully(table->bias + a4.y, table->columns[0], table->columns[1]);
            uint x = reduce_fully(table->bias + a4.x + table->shift * y, table->columns[0], table->columns[1]);
            uint residue = x + table->columns[0] * reduce_fully(y, table->rows[0], table->rows[1]);
            all[k] = masks[coset->first_masks[k] + cell_indices[table->first_index + residue]];
        }
        rests[k] = all[k];
        count *= COUNT_ONES(all[k]);
    }
    if (!count) return;
    uint slot = ADD_ATOMICALLY(counts + counter, count);
    if (slot > capacity || count > capacity - slot) {
        ADD_ATOMICALLY(counts + counter + 1, 1);
        return;
    }
    for (; count; count--, slot++) {
        uint x = coset->a5_offset[0], y = coset->a5_offset[1];
        bool carries = true;
        UNROLL for (uint k = 0; k < MAX_TABLES; k++) {
            if (k < table_count) {
                uint bit = HIGHEST_BIT(rests[k]);
                x += steps->tables[k].a5_terms[bit][0];
                y += steps->tables[k].a5_terms[bit][1];
                if (carries) rests[k] ^= 1u << bit;
                carries = !rests[k];
                if (carries) rests[k] = all[k];
            }
        }
        planes[slot] = UINT4(coset_index, candidate, x, y);
    }
}
