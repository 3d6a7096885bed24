//! Lists the planes of each coset of a listing. `assets/kernels/planned/planes.cl` does the same job
//! on a GPU.

use std::ops::Range;

use super::geometry::{larger, smaller};
use super::records::{Coset, LEVELS, Listing, MAX_TABLES, Patch, Side, SquareClass, Survivor};
use super::stored::StoredRegion;
use super::target_search::TargetSearch;
use crate::math::Quintic;

/// A set of quintics that is sieved for one square class. They share a1 … a4, and their a5 is the
/// plane's own a5 plus any whole numbers of column steps and row steps.
#[derive(Clone)]
pub(super) struct Plane<'a> {
    pub patch: &'a Patch,
    pub square_class: &'a SquareClass,
    pub coset: u32,
    pub candidate: u32,
    pub a4: [i32; 2],
    /// The plane's own a5, which is in column 0 and row 0, minus the patch's `a5_origin`.
    pub a5_offset: [i32; 2],
    /// The plane's region is the part of its stored rectangle that lies within the refined region.
    /// `sides` bound the two coordinates of the refined region, and `levels` is the range of levels at
    /// which neither side is empty.
    pub stored: StoredRegion,
    pub sides: [&'a Side; 2],
    pub levels: Range<usize>,
}

/// Adds `column` times the first vector of `basis` and `row` times the second to `start`. The sum is
/// below 2³⁰ for any point that is examined, so it is right even if a product wraps.
#[inline(always)]
pub(super) fn moved(start: [i32; 2], basis: [[i32; 2]; 2], column: i32, row: i32) -> [i32; 2] {
    let component = |i: usize| {
        start[i]
            .wrapping_add(column.wrapping_mul(basis[0][i]))
            .wrapping_add(row.wrapping_mul(basis[1][i]))
    };
    [component(0), component(1)]
}

impl Plane<'_> {
    /// The a5 at a column and a row.
    #[inline(always)]
    pub fn a5(&self, search: &TargetSearch, column: i64, row: i64) -> [i32; 2] {
        let own = [0, 1].map(|i| self.patch.a5_origin[i] + self.a5_offset[i]);
        moved(own, search.steps.a5_basis, column as i32, row as i32)
    }

    /// Calls `visit` with each plane of this plane's candidate. This plane must have the a5 of its
    /// coset, and `masks` must hold the candidate's mask in each table.
    ///
    /// The candidate has a plane for every way to take one set bit from each mask. The loop counts
    /// through those ways like an odometer, and adds each chosen cell's term to the a5 of the coset.
    #[inline(always)]
    pub fn for_each_cell(
        mut self,
        search: &TargetSearch,
        masks: [u32; MAX_TABLES],
        mut visit: impl FnMut(&Self),
    ) {
        let of_coset = self.a5_offset;
        let mut rests = masks;
        loop {
            let [mut x, mut y] = of_coset;
            let mut carries = true;
            for ((lookup, rest), &mask) in search.table_lookups().iter().zip(&mut rests).zip(&masks)
            {
                let term = lookup.a5_terms[rest.trailing_zeros() as usize % 32];
                x = x.wrapping_add(term[0]);
                y = y.wrapping_add(term[1]);
                *rest &= rest.wrapping_sub(carries.into());
                carries = *rest == 0;
                *rest = if carries { mask } else { *rest };
            }
            self.a5_offset = [x, y];
            visit(&self);
            if carries {
                return;
            }
        }
    }

    /// The components of a4, counted from the patch's least a4.
    #[inline(always)]
    pub fn a4_in_patch(&self) -> [u32; 2] {
        in_patch(self.patch, self.a4)
    }

    /// For each of the two coordinates, the intervals of the stored rectangle in which disc g can have
    /// the sign of the square class.
    #[inline(always)]
    pub fn runs(&self) -> [[[f32; 2]; 2]; 2] {
        let run = |i: usize, k: usize| {
            let [low, high] = self.sides[i].runs[self.square_class.signs as usize >> i & 1][k];
            [larger(low, self.stored[i][0]), smaller(high, self.stored[i][1])]
        };
        [[run(0, 0), run(0, 1)], [run(1, 0), run(1, 1)]]
    }
}

/// The components of a4, counted from the patch's least a4. A component below the patch wraps to a
/// value beyond the patch's extent, so one comparison tests both ends.
#[inline(always)]
fn in_patch(patch: &Patch, a4: [i32; 2]) -> [u32; 2] {
    [
        a4[0].wrapping_sub(patch.low[0]).cast_unsigned(),
        a4[1].wrapping_sub(patch.low[1]).cast_unsigned(),
    ]
}

/// The values of the patch's maps into the stored regions, for an a4.
#[inline(always)]
pub(super) fn p4_of(patch: &Patch, a4: [i32; 2]) -> [i64; 2] {
    patch.stored.p4(bytemuck::cast(in_patch(patch, a4)))
}

impl Listing {
    /// The a4 of the candidate with this index in a coset.
    #[inline(always)]
    pub fn a4(&self, search: &TargetSearch, coset: &Coset, candidate: u32) -> [i32; 2] {
        let columns = self.patches[coset.patch as usize].columns;
        moved(
            coset.a4,
            search.steps.a4_basis,
            (candidate % columns) as i32,
            (candidate / columns) as i32,
        )
    }

    /// The quintic that a survivor stands for, or `None` if the listing has no such coset or
    /// candidate.
    pub fn quintic(&self, search: &TargetSearch, survivor: Survivor) -> Option<Quintic> {
        let coset = self.cosets.get(survivor.coset as usize)?;
        let patch = &self.patches[coset.patch as usize];
        let is_candidate = survivor.candidate < patch.candidates;
        is_candidate.then(|| patch.quintic(self.a4(search, coset, survivor.candidate), survivor.a5))
    }

    /// The indices of the two sides of the refined region of an a4, which is counted from the patch's
    /// least, and the range of that region's levels for a square class with these signs. Returns `None`
    /// if the region is empty.
    #[inline(always)]
    fn refined_region(
        &self,
        patch: &Patch,
        (is_real, signs): (bool, u32),
        [x, y]: [u32; 2],
    ) -> Option<([u16; 2], Range<usize>)> {
        let [columns, rows] = patch.cell_counts;
        if columns == 0 {
            return Some(([0; 2], 0..1));
        }
        // `cell_shift` was chosen so that no sum exceeds 2⁶² for an a4 in the patch.
        let index = |[at_low, per_x, per_y]: [i64; 3], count: u32| {
            let sum = at_low + per_x * i64::from(x) + per_y * i64::from(y);
            u32::try_from(sum >> patch.cell_shift).ok().filter(|&index| index < count)
        };
        let [i, j] = [index(patch.cell_maps[0], columns)?, index(patch.cell_maps[1], rows)?];
        let cell = |index: u32| self.cells[(patch.first_cell + index) as usize];
        let (sides, [at_start, at_end]) = if is_real {
            let [first, second] = [cell(i), cell(columns + j)];
            let levels = [first.levels[signs as usize & 1], second.levels[signs as usize >> 1 & 1]];
            ([first.side, second.side], levels)
        } else {
            let cell = cell(i + j * columns);
            ([cell.side, cell.side + 1], cell.levels)
        };
        let levels = at_start.into()..LEVELS - usize::from(at_end);
        (!levels.is_empty()).then_some((sides, levels))
    }

    /// Returns the plane that a candidate with this a4 and this stored rectangle has with the a5 of its
    /// coset. Returns `None` if the candidate is outside the patch or has no refined region, or if it is
    /// a special plane that the host sieves for this square class.
    #[inline(always)]
    pub fn plane_of(
        &self,
        search: &TargetSearch,
        index: u32,
        candidate: u32,
        a4: [i32; 2],
        [xs, ys]: StoredRegion,
    ) -> Option<Plane<'_>> {
        let coset = &self.cosets[index as usize];
        let patch = &self.patches[coset.patch as usize];
        let square_class = &self.square_classes[coset.square_class as usize];
        let is_real = search.steps.is_real == 1;
        let [x, y] = in_patch(patch, a4);
        let is_special = square_class.is_special == 1 && patch.specials.contains(&a4);
        if x > patch.extent[0] || y > patch.extent[1] || is_special {
            return None;
        }
        let (sides, levels) = self.refined_region(patch, (is_real, square_class.signs), [x, y])?;
        let [x_margin, y_margin] = patch.margins;
        Some(Plane {
            patch,
            square_class,
            coset: index,
            candidate,
            a4,
            a5_offset: coset.a5_offset,
            stored: [[xs[0] - x_margin, xs[1] + x_margin], [ys[0] - y_margin, ys[1] + y_margin]],
            sides: [&self.sides[usize::from(sides[0])], &self.sides[usize::from(sides[1])]],
            levels,
        })
    }

    /// The mask that an a4 of a coset has in one table. `index` is the table's
    /// [`index`](super::records::TableLookup::index) of that a4.
    #[inline(always)]
    pub fn mask(&self, search: &TargetSearch, coset: &Coset, table: usize, index: usize) -> u32 {
        let bit = u32::from(search.mask_positions[index]);
        let word = self.masks[coset.first_masks[table].wrapping_add(bit / 32) as usize];
        word >> (bit % 32) & search.steps.tables[table].all_cells
    }

    /// Returns a candidate's plane with the a5 of its coset, and for each table a mask of the cells
    /// of a5 that can have the square class. Returns `None` if the candidate has no plane.
    pub fn first_plane(
        &self,
        search: &TargetSearch,
        index: u32,
        candidate: u32,
    ) -> Option<(Plane<'_>, [u32; MAX_TABLES])> {
        let coset = &self.cosets[index as usize];
        let a4 = self.a4(search, coset, candidate);
        let patch = &self.patches[coset.patch as usize];
        let signs = self.square_classes[coset.square_class as usize].signs;
        let p4 = p4_of(patch, a4);
        let stored = match self.is_plain {
            true => [[-1e20, 1e20]; 2],
            false => patch.stored.rectangle(search.steps.is_real == 1, signs, p4)?,
        };
        let plane = self.plane_of(search, index, candidate, a4, stored)?;
        let mut masks = [0; MAX_TABLES];
        for (table, lookup) in search.table_lookups().iter().enumerate() {
            let mask = self.mask(search, coset, table, lookup.index(a4));
            masks[table] = Some(mask).filter(|&mask| mask != 0)?;
        }
        Some((plane, masks))
    }

    /// Calls `visit` with each plane of a coset.
    pub fn for_each_plane(&self, search: &TargetSearch, index: u32, mut visit: impl FnMut(&Plane)) {
        let candidates = 0..self.patches[self.cosets[index as usize].patch as usize].candidates;
        for (plane, masks) in
            candidates.filter_map(|candidate| self.first_plane(search, index, candidate))
        {
            plane.for_each_cell(search, masks, &mut visit);
        }
    }
}
