//! Writes one patch: its cosets of a4, its regions, and the maps by which a device finds the region
//! of each a4.

use bytemuck::Zeroable;

use super::cosets::Joiner;
use super::{PatchLister, Triple, meet};
use crate::device::lanes::Lanes;
use crate::device::with_lanes;
use crate::kinds::planned::sieve::classes::{Wide, wide};
use crate::kinds::planned::sieve::geometry::{Point, Window, both, ceil, larger, over, smaller};
use crate::kinds::planned::sieve::planes::moved;
use crate::kinds::planned::sieve::records::{Coset, Listing, Patch, Side, Steps};
use crate::kinds::planned::sieve::region::{Grid, RegionRequest, Regions};
use crate::kinds::planned::sieve::special::Special;
use crate::kinds::planned::sieve::target_search::components;
use crate::math::{Element, floor};

/// The ranges of the columns and rows of a coset of a4 are widened by this much, which covers their
/// rounding errors.
const COSET_MARGIN: f64 = 1e-4;
/// The relative margin for a device's rounding of a coordinate. A device rounds a coordinate fewer
/// than 24 times, each time by at most 2⁻²⁴ of the largest term. The margin is over twice that total.
const FRAME_MARGIN: f64 = 1.0 / (1 << 18) as f64;
/// A strip reaches at most this many columns beyond a region.
const STRIP_COLUMNS: f64 = 64.0;

impl PatchLister {
    /// Adds a patch for the values of a4 between `corners` whose p4 is in `window`, and returns its
    /// estimated cost. Nothing is added if the patch would have no plane. If `special` is given, the
    /// patch goes to the special listing, and has cosets only for the square class of 5.
    pub(super) fn add_patch(
        &mut self,
        triple: &Triple,
        corners: [Wide; 2],
        window: Window,
        special: Option<Special>,
    ) -> f64 {
        let request = RegionRequest { window, plane_density: self.plane_density, ..triple.request };
        let grid = match self.refines {
            true => self.cover.narrow(&request),
            false => Some(Grid { window, counts: [0; 2] }),
        };
        let Some(grid) = grid else { return 0.0 };
        let narrowed = if self.refines { triple.embedding.corners(grid.window) } else { corners };
        let Some(corners) = meet(corners, narrowed) else { return 0.0 };
        let search = triple.search;
        let listing = if special.is_some() { &mut self.special_listing } else { &mut self.listing };
        // A batch can move on to another target for as long as it has no patch.
        if listing.patches.is_empty() {
            listing.square_classes.clone_from(&search.square_classes);
            listing.sides.resize(1, Side::whole());
            listing.is_plain = triple.terms.is_plain();
        }
        let [a1, a2, a3] = triple.coefficients;
        let [per_x, per_y] = triple.embedding.steps;
        let mut patch = Patch {
            stored: triple
                .outline
                .lookup([triple.embedding.image(corners[0]), per_x, per_y], &search.frame),
            triple: [[a1.x, a1.y], [a2.x, a2.y], [a3.x, a3.y]],
            low: components(corners[0]),
            extent: bytemuck::cast(components(corners[1] - corners[0])),
            specials: [[i32::MIN; 2]; 2],
            first_candidate: listing.candidates,
            first_coset: listing.cosets.len() as u32,
            first_cell: listing.cells.len() as u32,
            ..Patch::zeroed()
        };
        match special {
            Some(_) => self.joiner.forget(),
            None => {
                let specials = self
                    .specials
                    .iter()
                    .map(|special| [special.a4.x, special.a4.y].map(i32::try_from));
                for (skipped, a4) in patch.specials.iter_mut().zip(specials) {
                    *skipped = a4.map(|component| component.unwrap_or(i32::MIN));
                }
            }
        }

        let ranges = candidate_ranges(triple, corners, grid.window);
        let [columns, rows] = both(|i| (floor(ranges[i][1] - ranges[i][0]) + 1).max(0) as u32);
        let low = search.a4_basis.coordinates(over(corners[0], 1.0));
        let ranges = both(|i| [ranges[i][0] + low[i], ranges[i][1] + low[i]]);
        let planes = with_lanes!(triple.terms.isa, lanes => lanes.run(#[inline(always)] || {
            add_cosets(&mut self.joiner, triple, ranges, special.is_some(), listing)
        }));
        let cosets = listing.cosets.len() as u32 - patch.first_coset;
        if cosets == 0 {
            return 0.0;
        }
        patch.columns = columns;
        patch.candidates = columns * rows;
        if self.refines {
            set_cell_maps(&mut patch, triple, grid);
        }
        set_coordinates(&mut patch, triple);
        listing.candidates += cosets * patch.candidates;
        listing.most_planes += planes * f64::from(patch.candidates);
        listing.patches.push(patch);

        let of_candidates = f64::from(cosets * patch.candidates)
            * request.costs.candidate(request.geometry.is_real);
        if !self.refines {
            let area_of_class =
                search.classes.moduli[2].norm() as f64 * triple.embedding.cell_area();
            let live_area = triple.outline.live_area * window.area() / triple.request.window.area();
            return of_candidates
                + planes * live_area / area_of_class * request.costs.plane(self.in_plane);
        }
        let regions = Regions {
            cells: &mut listing.cells,
            sides: &mut listing.sides,
            margins: patch.margins,
        };
        of_candidates + self.cover.bound(&request, grid, regions)
    }
}

/// Adds the cosets of the listing's next patch, and returns the number of planes that one a4 of each
/// has, on average, in all of them together. `ranges` are the patch's columns and rows, counted from
/// a4 = 0. Each joined class becomes a coset that starts at its first a4 within those ranges, unless it
/// has none there.
#[inline(always)]
fn add_cosets(
    joiner: &mut Joiner,
    triple: &Triple,
    [columns, rows]: [[f64; 2]; 2],
    only_special: bool,
    listing: &mut Listing,
) -> f64 {
    let Steps { a4_basis, a5_basis, .. } = triple.search.steps;
    let patch = listing.patches.len() as u32;
    let mut planes = 0.0;
    for (square_class, class) in (0..).zip(&triple.search.square_classes) {
        if only_special && class.is_special == 0 {
            continue;
        }
        joiner.for_each(
            triple,
            square_class as usize,
            &mut listing.masks,
            #[inline(always)]
            |class| {
                let [x4, y4, x5, y5] = class.terms.components;
                let [column4, row4, column5, row5] = class.terms.coordinates;
                let [column, row] = [ceil(columns[0] - column4), ceil(rows[0] - row4)];
                if (column as f64 + column4 <= columns[1]) & (row as f64 + row4 <= rows[1]) {
                    planes += class.planes;
                    // The a5 is moved to within half a column and half a row of 0.
                    let [column5, row5] = [floor(0.5 - column5), floor(0.5 - row5)];
                    listing.cosets.push(Coset {
                        patch,
                        square_class,
                        a4: moved([x4, y4], a4_basis, column as i32, row as i32),
                        a5_offset: moved([x5, y5], a5_basis, column5 as i32, row5 as i32),
                        first_masks: class.first_masks,
                    });
                }
            },
        );
    }
    planes.into()
}

/// The range of columns and the range of rows that hold every a4 between the two corners whose p4 is
/// in `window`. Columns and rows follow the basis of the cosets of a4, and are counted from the
/// corner `low`.
#[inline(always)]
pub(super) fn candidate_ranges(
    triple: &Triple,
    [low, high]: [Wide; 2],
    window: Window,
) -> [[f64; 2]; 2] {
    let search = triple.search;
    let sides = over(high - low, 1.0);
    let of_x = search.a4_basis.coordinates(Element::new(sides.x, 0.0));
    let of_y = search.a4_basis.coordinates(Element::new(0.0, sides.y));
    let origin = triple.embedding.image(low);
    let [first, second] = search.p4_inverse;
    let disc = triple.outline.window;
    both(
        #[inline(always)]
        |i| {
            let around = |[x, y]: Point, reach: f64| {
                let centre = (x - origin[0]) * first[i] + (y - origin[1]) * second[i];
                [centre - reach, centre + reach]
            };
            let [x, y] = window.half_sides();
            let of_window = around(window.centre(), x * first[i].abs() + y * second[i].abs());
            let of_disc = match triple.outline.is_disc {
                true => around(disc.centre(), disc.half_sides()[0] * search.p4_disc[i]),
                false => of_window,
            };
            let least = smaller(of_x[i], 0.0) + smaller(of_y[i], 0.0);
            let most = larger(of_x[i], 0.0) + larger(of_y[i], 0.0);
            [
                larger(least, larger(of_window[0], of_disc[0])) - COSET_MARGIN,
                smaller(most, smaller(of_window[1], of_disc[1])) + COSET_MARGIN,
            ]
        },
    )
}

/// Writes the affine maps that take an a4 to the two indices of its cell. The maps are in fixed
/// point, with as many fractional bits as keep every sum below 2⁶².
fn set_cell_maps(patch: &mut Patch, triple: &Triple, grid: Grid) {
    let at_low = triple.embedding.image(wide(patch.low));
    let [per_x, per_y] = triple.embedding.steps;
    let maps = [0, 1].map(|i| {
        let [low, high] = grid.window.0[i];
        [at_low[i] - low, per_x[i], per_y[i]]
            .map(|term| term * grid.counts[i] as f64 / (high - low))
    });
    let [x, y] = patch.extent.map(|extent| f64::from(extent + 1));
    let largest = maps
        .iter()
        .map(|map| map[0].abs() + map[1].abs() * x + map[2].abs() * y)
        .fold(1.0, f64::max);
    patch.cell_shift = 60 - (largest as u64).ilog2();
    patch.cell_maps =
        maps.map(|map| map.map(|term| (term * (1u64 << patch.cell_shift) as f64) as i64));
    patch.cell_counts = grid.counts.map(|count| count as u32);
}

/// Writes the affine map from a4 to the frame's coordinates of p5 = a5 − a1·a4/5 + k5/5⁵. Also writes
/// the margins that cover a device's rounding of those coordinates.
fn set_coordinates(patch: &mut Patch, triple: &Triple) {
    let search = triple.search;
    let geometry = triple.request.geometry;
    let factor = triple.coefficients[0].widen::<i64>().times(-625);
    let shift = triple.centred[3] + geometry.field.mul(factor, wide(patch.low));
    let a5_origin = search.a5_basis.nearest(over(shift, -3125.0));
    patch.a5_origin = components(a5_origin);
    let coordinates = |term: Wide| search.frame.coordinates(geometry.point(5, over(term, 3125.0)));
    let at_origin = coordinates(shift + a5_origin.times(3125));
    let per_x = coordinates(factor);
    let per_y = coordinates(geometry.field.mul(factor, Element::new(0, 1)));
    patch.coordinates = both(|i| [at_origin[i] as f32, per_x[i] as f32, per_y[i] as f32]);

    // To find the margins, first bound the sum of the sizes of each coordinate's terms. Then bound
    // the columns and the rows that coordinates of that size can give.
    let steps = &search.steps;
    let [x4, y4] = both(|i| f64::from(patch.extent[i]));
    let sizes = both(|i| {
        search.coordinate_bounds[i] + at_origin[i].abs() + per_x[i].abs() * x4 + per_y[i].abs() * y4
    });
    let columns = (sizes[0] + sizes[1]) * f64::from(steps.column_factor) + STRIP_COLUMNS;
    let [x_weight, y_weight] = both(|i| f64::from(steps.row_weights[i].abs()));
    let rows = x_weight * sizes[0] + y_weight * sizes[1];
    patch.margins = both(|i| {
        (FRAME_MARGIN * (sizes[i] + search.frame.slopes[i].abs() * columns + rows)) as f32
    });
}
