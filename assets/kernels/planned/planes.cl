// From the cosets of a listing to their planes, as in `src/kinds/planned/sieve/planes.rs`.

// The a4 of a coset's candidate.
FUNCTION uint2 candidate_a4(PLAIN_INPUT(Steps) steps, PLAIN_INPUT(Patch) patch, PLAIN_INPUT(Coset) coset,
                            uint candidate) {
    uint row = candidate / patch->columns, column = candidate - row * patch->columns;
    return UINT2(coset->a4[0] + column * steps->a4_basis[0][0] + row * steps->a4_basis[1][0],
                 coset->a4[1] + column * steps->a4_basis[0][1] + row * steps->a4_basis[1][1]);
}

// The indices of the two sides of a refined region, its first level and the one after its last, for
// the a4 with the components x and y above the patch's least. An a4 that has no region gets no levels.
FUNCTION uint4 refined_region(PLAIN_INPUT(Steps) steps, PLAIN_INPUT(Patch) patch, PLAIN_INPUT(uint) cells,
                              uint signs, uint x, uint y) {
    if (!patch->cell_counts[0]) return UINT4(0, 0, 0, 1);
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

// The first and the last whole number from `low` to `high`.
#define FIRST_WHOLE(low) ((int)ceil(fmin(low, 2e9f)))
#define LAST_WHOLE(high) ((int)floor(fmax(high, -2e9f)))

// The coordinate i of the point in column 0 and row 0 of the plane with this a4, which is counted from the
// patch's least, and this offset of a5.
FUNCTION float own_coordinate(PLAIN_INPUT(Steps) steps, PLAIN_INPUT(Patch) patch, uint i, uint2 a4, uint x5, uint y5) {
    return patch->coordinates[i][0] + patch->coordinates[i][1] * (float)a4.x + patch->coordinates[i][2] * (float)a4.y +
           (steps->frame[i][0] * (float)(int)x5 + steps->frame[i][1] * (float)(int)y5);
}

// The least and the greatest column, and the least and the greatest row, of a rectangle of coordinates.
FUNCTION float4 columns_and_rows(PLAIN_INPUT(Steps) steps, float x_low, float x_high, float y_low, float y_high) {
    float x_weight = steps->row_weights[0], y_weight = steps->row_weights[1];
    return FLOAT4((x_low - y_high) * steps->column_factor, (x_high - y_low) * steps->column_factor,
                  fmin(x_low * x_weight, x_high * x_weight) + fmin(y_low * y_weight, y_high * y_weight),
                  fmax(x_low * x_weight, x_high * x_weight) + fmax(y_low * y_weight, y_high * y_weight));
}

// The mask of an a4 of a coset in the table k.
FUNCTION uint table_mask(PLAIN_INPUT(Steps) steps, PLAIN_INPUT(unsigned short) mask_positions, PLAIN_INPUT(uint) masks,
                         PLAIN_INPUT(Coset) coset, uint k, uint2 a4) {
    PLAIN_INPUT(TableLookup) table = steps->tables + k;
    uint y = reduce_fully(table->bias + a4.y, table->columns[0], table->columns[1]);
    uint x = reduce_fully(table->bias + a4.x + table->shift * y, table->columns[0], table->columns[1]);
    uint residue = x + table->columns[0] * reduce_fully(y, table->rows[0], table->rows[1]);
    uint bit = mask_positions[table->first_index + residue];
    return masks[coset->first_masks[k] + bit / 32] >> bit % 32 & table->all_cells;
}

// Returns the offset of a5 of a candidate's next plane. The candidate has a plane for every way to take one bit
// from each of the masks `all`. `rests` holds the bits that are still to come, and starts as a copy of `all`.
FUNCTION uint2 next_plane(PLAIN_INPUT(Steps) steps, PLAIN_INPUT(Coset) coset, const uint *all, uint *rests) {
    uint x = coset->a5_offset[0], y = coset->a5_offset[1];
    bool carries = true;
    UNROLL for (uint k = 0; k < MAX_TABLES; k++) {
        if (k < steps->table_count) {
            uint bit = HIGHEST_BIT(rests[k]);
            x += steps->tables[k].a5_terms[bit][0];
            y += steps->tables[k].a5_terms[bit][1];
            if (carries) rests[k] ^= 1u << bit;
            carries = !rests[k];
            if (carries) rests[k] = all[k];
        }
    }
    return UINT2(x, y);
}

// The most candidates that a work-group takes.
#define GROUP_CANDIDATES 1024
// A candidate with more planes than this lists them all, since its thread would hold up the others by going
// through them twice.
#define MOST_FILTERED 16

// A work-group first collects those of its candidates that pass the quick tests, so that all its threads have
// work afterwards. Each thread then takes one of them at a time, and counts its planes. The group claims room
// for all those planes at once, and writes them. A group whose planes do not fit the list is counted instead.
KERNEL void list_planes(BUFFERS, uint counter, uint capacity, uint first, uint end, uint patch_count,
                        uint group_candidates) {
    // The coset and the number of each candidate that has passed.
    SHARED uint2 passed[GROUP_CANDIDATES];
    SHARED uint passed_count, first_slot;
    SHARED_COUNTER uint group_planes;
    if (GROUP_THREAD == 0) passed_count = group_planes = first_slot = 0;
    BARRIER;

    first += GROUP * group_candidates;
    end = min(end, first + group_candidates);
    uint patch_index, is_real = steps->is_real, table_count = steps->table_count;
    FIND_LAST(patch_index, patches, first_candidate, first + GROUP_THREAD, 0, patch_count);
    for (uint number = first + GROUP_THREAD; number < end; number += GROUP_THREADS) {
        while (patch_index + 1 < patch_count && patches[patch_index + 1].first_candidate <= number) patch_index++;
        PLAIN_INPUT(Patch) patch = patches + patch_index;
        uint in_patch = number - patch->first_candidate, coset_in_patch = in_patch / patch->candidates;
        uint2 source = UINT2(patch->first_coset + coset_in_patch, in_patch - coset_in_patch * patch->candidates);
        PLAIN_INPUT(Coset) coset = cosets + source.x;
        uint2 a4 = candidate_a4(steps, patch, coset, source.y);
        uint x = a4.x - patch->low[0], y = a4.y - patch->low[1];
        if (x > patch->extent[0] || y > patch->extent[1]) continue;
        int p4[2];
        p4[0] = stored_p4(&patch->stored, 0, x, y), p4[1] = stored_p4(&patch->stored, 1, x, y);
        bool passes = SIZE(first_entry(regions, &patch->stored, is_real, square_classes[coset->square_class].signs, p4));
        for (uint k = 0; passes && k < table_count; k++) passes = table_mask(steps, mask_positions, masks, coset, k, a4);
        if (passes) passed[ADD_ATOMICALLY(&passed_count, 1)] = source;
    }
    BARRIER;

    uint length = passed_count;
    for (uint start = 0; start < length; start += GROUP_THREADS) {
        bool has_planes = start + GROUP_THREAD < length;
        uint2 source = passed[has_planes ? start + GROUP_THREAD : start];
        PLAIN_INPUT(Coset) coset = cosets + source.x;
        PLAIN_INPUT(Patch) patch = patches + coset->patch;
        PLAIN_INPUT(SquareClass) square_class = square_classes + coset->square_class;
        uint2 a4 = candidate_a4(steps, patch, coset, source.y);
        uint2 in_patch = UINT2(a4.x - patch->low[0], a4.y - patch->low[1]);
        uint4 region = refined_region(steps, patch, cells, square_class->signs, in_patch.x, in_patch.y);
        float4 rectangle = stored_rectangle(regions, patch, is_real, square_class->signs, in_patch.x, in_patch.y);
        has_planes &= region.z < region.w && rectangle.x <= rectangle.y;
        for (uint k = 0; k < 2 * square_class->is_special; k++) {
            has_planes &= a4.x != (uint)patch->specials[k][0] || a4.y != (uint)patch->specials[k][1];
        }
        uint all[MAX_TABLES], rests[MAX_TABLES], ways = has_planes;
        UNROLL for (uint k = 0; k < MAX_TABLES; k++) {
            rests[k] = all[k] = k < table_count ? table_mask(steps, mask_positions, masks, coset, k, a4) : 1;
            ways *= COUNT_ONES(all[k]);
        }
        // A plane is left out if its rectangle has no whole column or row. `empty` has a bit for each such plane,
        // so that rounding cannot make the planes that are written differ from those that are counted. After all
        // the ways, `rests` is back at its start.
        uint empty = 0;
        for (uint way = 0; way < ways && ways <= MOST_FILTERED; way++) {
            uint2 a5 = next_plane(steps, coset, all, rests);
            float x = own_coordinate(steps, patch, 0, in_patch, a5.x, a5.y);
            float y = own_coordinate(steps, patch, 1, in_patch, a5.x, a5.y);
            float4 hull = columns_and_rows(steps, rectangle.x - x, rectangle.y - x, rectangle.z - y, rectangle.w - y);
            if (ceil(hull.x) > hull.y || ceil(hull.z) > hull.w) empty |= 1u << way;
        }
        uint count = ways - COUNT_ONES(empty);
        uint slot = count ? ADD_ATOMICALLY(&group_planes, count) : 0;
        BARRIER;
        if (GROUP_THREAD == 0 && group_planes) {
            first_slot = ADD_ATOMICALLY(counts + counter, group_planes);
            if (first_slot > capacity || group_planes > capacity - first_slot) {
                ADD_ATOMICALLY(counts + counter + 1, 1);
                first_slot = capacity;
            }
            group_planes = 0;
        }
        BARRIER;
        if (first_slot >= capacity) count = 0;
        for (slot += first_slot; count; empty >>= 1) {
            uint2 a5 = next_plane(steps, coset, all, rests);
            if (empty & 1) continue;
            planes[slot++] = UINT4(source.x, source.y, a5.x, a5.y);
            count--;
        }
    }
}
