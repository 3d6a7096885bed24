//! Lists the planes of each coset of a listing. `assets/kernels/planned/planes.cl` does the same job
//! on a GPU.

use std::ops::Range;

use super::records::{Coset, LEVELS, Listing, MAX_TABLES, Patch, Side, SquareClass, Survivor};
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
    /// `sides` bound the two coordinates of the plane's region. `levels` is the range of levels at
    /// which neither side is empty.
    pub sides: [&'a Side; 2],
    pub levels: Range<usize>,
}

/// Adds `column` times the first vector of `basis` and `row` times the second to `start`. The sum is
/// below 2³⁰ for any point that is examined, so it is right even if a product wraps.
#[inline(always)]
fn moved(start: [i32; 2], basis: [[i32; 2]; 2], column: i32, row: i32) -> [i32; 2] {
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

    /// The components of a4, counted from the patch's least a4.
    #[inline(always)]
    pub fn a4_in_patch(&self) -> [u32; 2] {
        in_patch(self.patch, self.a4)
    }

    /// For each of the two sides, the intervals in which disc g can have the sign of the square
    /// class.
    #[inline(always)]
    pub fn runs(&self) -> [&[[f32; 2]; 2]; 2] {
        let signs = self.square_class.signs as usize;
        [&self.sides[0].runs[signs & 1], &self.sides[1].runs[signs >> 1 & 1]]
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

    /// Finds the region of the planes with this a4. Returns the indices of its two sides and the
    /// range of its levels. Returns `None` if a4 is outside the patch, if its region is empty, or if
    /// it is a special plane that the host sieves for this square class.
    #[inline(always)]
    fn region(
        &self,
        search: &TargetSearch,
        patch: &Patch,
        class: &SquareClass,
        a4: [i32; 2],
    ) -> Option<([usize; 2], Range<usize>)> {
        let [x, y] = in_patch(patch, a4);
        if x > patch.extent[0] || y > patch.extent[1] {
            return None;
        }
        // `cell_shift` was chosen so that no sum exceeds 2⁶².
        let index = |[at_low, per_x, per_y]: [i64; 3]| {
            let sum = at_low
                .wrapping_add(per_x.wrapping_mul(x.into()))
                .wrapping_add(per_y.wrapping_mul(y.into()));
            sum.wrapping_shr(patch.cell_shift) as usize
        };
        let [i, j] = [index(patch.cell_maps[0]), index(patch.cell_maps[1])];
        let [columns, rows] = [patch.cell_counts[0] as usize, patch.cell_counts[1] as usize];
        if i >= columns || j >= rows {
            return None;
        }
        let cells = &self.cells[patch.first_cell as usize..];
        let (sides, empty) = if search.steps.is_real == 1 {
            let [first, second] = [cells[i], cells[columns + j]];
            let signs = class.signs as usize;
            ([first.side, second.side], [first.levels[signs & 1], second.levels[signs >> 1 & 1]])
        } else {
            let cell = cells[i + j * columns];
            ([cell.side, cell.side + 1], cell.levels)
        };
        let levels = usize::from(empty[0])..LEVELS - usize::from(empty[1]);
        let is_skipped =
            class.is_special == 1 && (patch.specials[0] == a4 || patch.specials[1] == a4);
        (levels.start < levels.end && !is_skipped)
            .then_some(([sides[0].into(), sides[1].into()], levels))
    }

    /// Returns a candidate's plane with the a5 of its coset, and for each table a mask of the cells
    /// of a5 that can have the square class. Returns `None` if the candidate has no plane.
    #[inline(always)]
    pub fn first_plane(
        &self,
        search: &TargetSearch,
        index: u32,
        candidate: u32,
        a4: [i32; 2],
    ) -> Option<(Plane<'_>, [u32; MAX_TABLES])> {
        let coset = &self.cosets[index as usize];
        let patch = &self.patches[coset.patch as usize];
        let square_class = &self.square_classes[coset.square_class as usize];
        let (sides, levels) = self.region(search, patch, square_class, a4)?;
        let mut masks = [0; MAX_TABLES];
        for ((mask, lookup), first) in
            masks.iter_mut().zip(search.table_lookups()).zip(coset.first_masks)
        {
            *mask =
                self.masks[first as usize + usize::from(search.cell_indices[lookup.position(a4)])];
            if *mask == 0 {
                return None;
            }
        }
        let sides = [&self.sides[sides[0]], &self.sides[sides[1]]];
        let plane = Plane {
            patch,
            square_class,
            coset: index,
            candidate,
            a4,
            a5_offset: coset.a5_offset,
            sides,
            levels,
        };
        Some((plane, masks))
    }

    /// Calls `visit` with each plane of a coset.
    ///
    /// For each candidate a4 that has a region, the loop looks up one mask in each table. The
    /// candidate has a plane for every way to take one set bit from each mask. The inner loop counts
    /// through those ways like an odometer, and adds each chosen cell's term to the a5 of the coset.
    #[inline(always)]
    pub fn for_each_plane(&self, search: &TargetSearch, index: u32, mut visit: impl FnMut(&Plane)) {
        let coset = &self.cosets[index as usize];
        let patch = &self.patches[coset.patch as usize];
        let lookups = search.table_lookups();
        for row in 0..patch.candidates / patch.columns {
            for column in 0..patch.columns {
                let a4 = moved(coset.a4, search.steps.a4_basis, column as i32, row as i32);
                let candidate = row * patch.columns + column;
                let Some((mut plane, masks)) = self.first_plane(search, index, candidate, a4)
                else {
                    continue;
                };
                let mut rests = masks;
                loop {
                    plane.a5_offset = coset.a5_offset;
                    for (lookup, rest) in lookups.iter().zip(rests) {
                        let [x, y] = lookup.a5_terms[rest.trailing_zeros() as usize % 32];
                        plane.a5_offset = [plane.a5_offset[0] + x, plane.a5_offset[1] + y];
                    }
                    visit(&plane);
                    let Some(table) =
                        rests[..lookups.len()].iter().position(|rest| !rest.is_power_of_two())
                    else {
                        break;
                    };
                    rests[table] &= rests[table] - 1;
                    for earlier in 0..MAX_TABLES {
                        rests[earlier] =
                            if earlier < table { masks[earlier] } else { rests[earlier] };
                    }
                }
            }
        }
    }
}
