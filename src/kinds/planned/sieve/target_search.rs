//! A target, ready to be searched: its classes, its tables of square classes and its places.

use std::sync::Arc;

use bytemuck::Zeroable;
use num_bigint::BigInt;

use super::classes::{Class, Classes, PrimeChoice, Wide};
use super::estimate::{Forecast, TargetChoices};
use super::geometry::{Basis, Geometry, Point, inverse, over, unit_disc};
use super::local::LocalTable;
use super::patterns::{self, Patterns};
use super::places::{Place, place_ideals};
use super::records::{FEW_PATTERNS, MAX_PATTERNS, SquareClass, Steps, TableLookup, bias, divisor};
use super::region::Frame;
use crate::kinds::planned::family::Family;
use crate::math::{Completion, Element, Field, LocalClass, PrimeIdeal, is_square, real_signs};

/// A table of patterns is made only if the target's search costs at least this factor times as much
/// as making the table. The factor is small, since the other searches of the process share the table.
const COST_PER_TABLE_COST: f64 = 0.5;

/// A table of square classes, as one target uses it.
pub(super) struct TableUse {
    pub table: Arc<LocalTable>,
    /// For each of the target's square classes σ, the square class of σ in the completion at the
    /// table's prime.
    pub local_classes: Arc<[LocalClass]>,
    /// The table's index among those that a device looks up. A table that does not cut its classes has
    /// none, since the host's choice of cosets is all that it does.
    pub on_device: Option<usize>,
}

/// What a congruence class adds to a4 and to a5 in the Chinese remainder theorem.
#[derive(Clone, Copy)]
pub(super) struct ClassTerms {
    /// The components of a4 and then those of a5, modulo 2³².
    pub components: [i32; 4],
    /// The column and the row of a4 in the basis of its cosets, and then those of a5 in the basis of
    /// the planes.
    pub coordinates: [f64; 4],
}

impl ClassTerms {
    pub const ZERO: Self = Self { components: [0; 4], coordinates: [0.0; 4] };

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        for k in 0..4 {
            self.components[k] = self.components[k].wrapping_add(other.components[k]);
            self.coordinates[k] += other.coordinates[k];
        }
    }
}

pub(super) struct TargetSearch {
    pub field: Field,
    pub forecast: Forecast,
    pub classes: Classes,
    /// The table at each prime of `classes` that has one.
    pub tables: Vec<Option<TableUse>>,
    pub a4_basis: Basis,
    /// The points (1, 0) and (0, 1) of the scaled p4, and the reach of its unit disc, as fractional
    /// numbers of columns and rows of `a4_basis`.
    pub p4_inverse: [Point; 2],
    pub p4_disc: Point,
    pub a5_basis: Basis,
    pub frame: Frame,
    /// The places at which points are tested. The places that have patterns come first.
    pub places: Vec<Place>,
    pub patterns: Patterns,
    pub square_classes: Vec<SquareClass>,
    pub steps: Steps,
    /// For each table of a device and each residue of a4, the position of the first bit of that
    /// residue's mask among the words of its congruence class.
    pub mask_positions: Vec<u16>,
    /// A bound on the size of each coordinate of a region, plus that of a plane's offset of a5.
    pub coordinate_bounds: [f64; 2],
}

/// Narrows the components of an element to `i32`. It panics unless they fit, which the limit on a
/// family's coefficients ensures.
#[inline(always)]
pub(super) fn components(a: Wide) -> [i32; 2] {
    let narrow = |value: i64| i32::try_from(value).expect("the family has small coefficients");
    [narrow(a.x), narrow(a.y)]
}

impl TargetSearch {
    /// Prepares a target. No prime outside S whose norm is above `depth` is used.
    pub fn new(family: &Family, chosen: &TargetChoices, depth: u32) -> Self {
        let geometry = Geometry::new(family);
        let field = geometry.field;
        let prime_choices = chosen.choices.iter().map(|choice| PrimeChoice {
            ideal: choice.prime.ideal,
            classes: choice.prime.classes.clone(),
            extra_digits: choice.extra_digits(),
        });
        let classes = Classes::new(family.subfield, &Vec::from_iter(prime_choices));
        let tables = chosen.choices.iter().map(|choice| {
            Some(TableUse {
                table: choice.table.clone()?,
                local_classes: choice.local_classes.clone(),
                on_device: None,
            })
        });

        let frame_of = |basis: Basis| {
            Frame::new(geometry.is_real, basis.steps.map(|step| geometry.point(5, over(step, 1.0))))
        };
        let mut a5_basis = geometry.reduced_basis(classes.moduli[3]);
        if frame_of(a5_basis).slopes[0] < frame_of(a5_basis).slopes[1] {
            a5_basis = Basis::new([-a5_basis.steps[0], a5_basis.steps[1]]);
        }
        let (ideals, pattern_count) = ordered_places(family, chosen, depth, a5_basis);
        let places: Vec<_> = ideals.iter().copied().map(Place::new).collect();
        let completions: Vec<_> = ideals.into_iter().map(Completion::of).collect();
        let square_class = |class: &Element<BigInt>| SquareClass {
            symbols: completions
                .iter()
                .rfold(0, |bits, at| bits << 1 | u64::from(at.classify_exactly(class).1 != 0)),
            places: (1 << places.len()) - 1,
            signs: real_signs(field, class).into(),
            is_special: is_square(field, &class.clone().times(5)).into(),
            ..SquareClass::zeroed()
        };
        let a4_basis = geometry.reduced_basis(classes.moduli[2]);
        let p4_inverse = inverse(a4_basis.steps.map(|step| geometry.point(4, over(step, 1.0))));
        let mut search = Self {
            field,
            forecast: chosen.forecast,
            tables: tables.collect(),
            a4_basis,
            p4_inverse,
            p4_disc: unit_disc(p4_inverse),
            a5_basis,
            classes,
            frame: frame_of(a5_basis),
            patterns: Patterns::new(&places[..pattern_count], a5_basis.steps),
            square_classes: chosen.square_classes.iter().map(square_class).collect(),
            places,
            steps: Steps::zeroed(),
            mask_positions: Vec::new(),
            coordinate_bounds: [0.0; 2],
        };
        search.fill_steps(geometry);
        search
    }

    fn fill_steps(&mut self, geometry: Geometry) {
        let [first, second] = self.frame.slopes;
        let units = [Element::new(1.0, 0.0), Element::new(0.0, 1.0)];
        let [of_x, of_y] = units.map(|unit| self.frame.coordinates(geometry.point(5, unit)));
        self.steps = Steps {
            a4_basis: self.a4_basis.steps.map(components),
            a5_basis: self.a5_basis.steps.map(components),
            frame: [0, 1].map(|i| [of_x[i] as f32, of_y[i] as f32]),
            slopes: [first as f32, second as f32],
            row_weights: [-second, first].map(|weight| (weight / (first - second)) as f32),
            column_factor: (1.0 / (first - second)) as f32,
            w: geometry.complex_w().map(|w| w.map(|part| part as f32)),
            root_scale: geometry.root_scale() as f32,
            is_real: geometry.is_real.into(),
            pattern_count: self.patterns.tables.len() as u32,
            patterns: self.patterns.steps,
            ..self.steps
        };
        for prime in 0..self.tables.len() {
            let Some(used) = &mut self.tables[prime] else { continue };
            let table = used.table.clone();
            if table.a4_cell_count() * table.a5_offsets.len() == 1 {
                continue;
            }
            used.on_device = Some(self.steps.table_count as usize);
            let [columns, rows, shift] = table.modulus.invariants();
            let mut lookup = TableLookup {
                columns: divisor(columns),
                rows: divisor(rows),
                shift: columns - shift,
                bias: bias(columns),
                first_index: self.mask_positions.len() as u32,
                all_cells: u32::MAX >> (32 - table.a5_offsets.len()),
                a5_terms: [[0; 2]; _],
            };
            for (term, &offset) in lookup.a5_terms.iter_mut().zip(&table.a5_offsets) {
                *term = self.short(self.classes.a5_term(prime, offset));
            }
            self.mask_positions
                .resize(self.mask_positions.len() + table.modulus.norm() as usize, 0);
            for (a4, position) in table.mask_positions() {
                self.mask_positions[lookup.index(components(a4))] = position;
            }
            self.steps.tables[self.steps.table_count as usize] = lookup;
            self.steps.table_count += 1;
        }

        // For an imaginary K, a region lies in a parallelogram around a disc of p5. The window of p5,
        // tripled in size, holds that parallelogram.
        let corners = geometry.window(5, [0.0; 2]).corners().map(|p5| self.frame.coordinates(p5));
        let [along, up] = self.a5_basis.steps;
        let offsets = [along.x.abs() + up.x.abs(), along.y.abs() + up.y.abs()];
        let [x5, y5] = offsets.map(|offset| offset as f64 * f64::from(self.steps.table_count + 1));
        self.coordinate_bounds = [0, 1].map(|i| {
            let of_region = 3.0 * corners.iter().fold(0.0, |size: f64, at| size.max(at[i].abs()));
            of_region + of_x[i].abs() * x5 + of_y[i].abs() * y5
        });
    }

    /// The terms of a congruence class at the prime with this index.
    #[inline(always)]
    pub fn terms(&self, prime: usize, class: Class) -> ClassTerms {
        let [a4, a5] = self.classes.terms(prime, class);
        let [column4, row4] = self.a4_basis.coordinates(over(a4, 1.0));
        let [column5, row5] = self.a5_basis.coordinates(over(a5, 1.0));
        ClassTerms {
            components: [a4.x as i32, a4.y as i32, a5.x as i32, a5.y as i32],
            coordinates: [column4, row4, column5, row5],
        }
    }

    /// Reduces an a5 modulo the ideal of the planes, to within half a column and half a row of 0. The
    /// components of the result are below 2²¹. A plane's offset adds one such value for its coset and
    /// one for each table, so it is below 2²⁴.
    fn short(&self, a5: Wide) -> [i32; 2] {
        components(a5 - self.a5_basis.nearest(over(a5, 1.0)))
    }

    pub fn table_lookups(&self) -> &[TableLookup] {
        &self.steps.tables[..self.steps.table_count as usize]
    }
}

/// Returns the prime ideals of the places, with those that get patterns first, and the number of
/// places that get patterns. A prime that has a table of square classes is not used as a place.
fn ordered_places(
    family: &Family,
    chosen: &TargetChoices,
    depth: u32,
    basis: Basis,
) -> (Vec<PrimeIdeal>, usize) {
    let is_place =
        |ideal: &PrimeIdeal| chosen.choices.iter().all(|choice| choice.prime.ideal != *ideal);
    // A place costs a plane about as much as testing a tenth of a point singly. The first places leave
    // a little over half of the points each, and devices take the places by fours.
    let most = match chosen.forecast.in_plane {
        ..60.0 => FEW_PATTERNS,
        ..600.0 => 12,
        _ => MAX_PATTERNS,
    };
    let mut count = 0;
    let has_pattern = |ideal: &PrimeIdeal| {
        let table_cost = f64::from(ideal.p.pow(3)) * patterns::ENTRY_COST;
        let has_pattern = count < most
            && ideal.p < patterns::PRIME_LIMIT
            && COST_PER_TABLE_COST * table_cost < chosen.forecast.cost
            && Place::new(*ideal).residue(basis.steps[0]) != 0;
        count += usize::from(has_pattern);
        has_pattern
    };
    let (mut ideals, later): (Vec<_>, Vec<_>) =
        place_ideals(family, depth).into_iter().filter(is_place).partition(has_pattern);
    ideals.extend(later);
    (ideals, count)
}
