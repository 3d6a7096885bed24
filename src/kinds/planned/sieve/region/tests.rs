//! These tests build polynomials from random roots, with a size just within the limit, and check that
//! each lies in its region.

use fastrand::Rng;

use super::*;
use crate::kinds::planned::sieve::records::LEVELS;
use crate::kinds::planned::sieve::stored::Outline;
use crate::kinds::planned::sieve::tests::family;

const ROUNDS: u64 = 1500;

type Root = [f64; 2];

fn product([a, b]: Root, [c, d]: Root) -> Root {
    [a * c - b * d, a * d + b * c]
}

/// Five roots: scattered, in clusters of any tightness, on a line, or nearly a regular pentagon.
fn roots(rng: &mut Rng, is_real: bool) -> [Root; 5] {
    let noise = [0.0, 1e-4, 0.01, 0.1, 1.0][rng.usize(..5)];
    let shape = rng.u8(..5);
    let turn = rng.f64() * 7.0;
    let pairs = rng.usize(..3);
    let mut roots = [[0.0; 2]; 5];
    for j in 0..5 {
        let mut any = || rng.f64() * 2.0 - 1.0;
        let angle = if is_real { [1.0, 4.0, 2.0, 3.0, 0.0][j] } else { j as f64 + turn };
        let (sine, cosine) = (angle * std::f64::consts::TAU / 5.0).sin_cos();
        let [x, y] = match shape {
            0 => [cosine, sine],
            1 => product([any(), 0.0], [turn.cos(), turn.sin()]),
            2 if j > 0 && any() > 0.0 => roots[j - 1],
            _ => [any(), any()],
        };
        roots[j] = [x + noise * any(), y + noise * any()];
        if is_real && j >= 2 * pairs {
            roots[j][1] = 0.0;
        } else if is_real && j % 2 == 1 {
            roots[j] = [roots[j - 1][0], -roots[j - 1][1]];
        }
    }
    roots
}

/// Centres the roots, scales them so that Σ|z|² is t, and returns the coefficients p2 … p5 of their
/// polynomial.
fn coefficients(roots: [Root; 5], t: f64) -> [Root; 4] {
    let mean = [0, 1].map(|i| roots.iter().map(|z| z[i]).sum::<f64>() / 5.0);
    let centred = roots.map(|z| [z[0] - mean[0], z[1] - mean[1]]);
    let factor = (t / centred.as_flattened().iter().map(|x| x * x).sum::<f64>().max(1e-20)).sqrt();
    let mut p = [[0.0; 2]; 6];
    p[0][0] = 1.0;
    for z in centred {
        for k in (1..6).rev() {
            let term = product(p[k - 1], z.map(|part| part * factor));
            p[k] = [p[k][0] - term[0], p[k][1] - term[1]];
        }
    }
    [p[2], p[3], p[4], p[5]]
}

pub(crate) fn holds([low, high]: [f64; 2], value: f64) -> bool {
    low <= value && value <= high
}

/// The scaled p2 … p5 of a random quintic of size t. For a real K it also returns, for each embedding,
/// 1 if the discriminant is negative and otherwise 0.
pub(crate) fn random_quintic(rng: &mut Rng, is_real: bool, t: f64) -> ([Point; 4], [usize; 2]) {
    if !is_real {
        return (coefficients(roots(rng, false), t), [0; 2]);
    }
    let share = [rng.f64(), 0.5, 0.0, 1.0][rng.usize(..6).saturating_sub(2)];
    let roots = [roots(rng, true), roots(rng, true)];
    // The discriminant is negative if just one pair of roots is not real.
    let signs = roots.map(|roots| roots.iter().filter(|z| z[1] != 0.0).count() / 2 % 2);
    let [first, second] = [0, 1].map(|i| coefficients(roots[i], [share, 1.0 - share][i] * t));
    ([0, 1, 2, 3].map(|k| [first[k][0], second[k][0]]), signs)
}

/// The frame of a random reduced basis, and the length of its step from one column to the next.
pub(crate) fn random_frame(rng: &mut Rng, is_real: bool) -> (Frame, f64) {
    let step = 0.01 * 0.001f64.powf(rng.f64());
    let turn = rng.f64() * 7.0;
    let along = [step * turn.cos(), step * turn.sin()];
    let basis = [along, product(along, [rng.f64() - 0.5, 0.87 + 3.0 * rng.f64()])];
    (Frame::new(is_real, basis), step)
}

/// Makes a random polynomial of size t, and computes the regions of a random window around it.
/// Returns `None` if the polynomial is outside its region. Otherwise it returns whether the region
/// rules out the opposite sign of the discriminant at that point.
fn is_covered(rng: &mut Rng, cover: &mut Cover, isa: Isa, t: f64) -> Option<bool> {
    let geometry = &Geometry::new(&family([-1, 5][rng.usize(..2)], "5^3", 1000));
    let (p, signs) = random_quintic(rng, geometry.is_real, t);
    let is_within = |k: usize, least_t| {
        let window = geometry.window(k, least_t);
        geometry.slack(least_t) >= 0.0 && (0..2).all(|i| holds(window.0[i], p[k - 2][i]))
    };
    let least_t = geometry.least_t(p[0], p[1]);
    let of_pair = geometry.least_t_of_pair(p[0]);
    (is_within(2, [0.0; 2]) && is_within(3, of_pair) && is_within(4, least_t)).then_some(())?;

    // The search takes its lower bounds on t from the stored regions.
    let least_t =
        if rng.bool() { least_t } else { Outline::new(geometry.is_real, p[0], p[1])?.least_t };
    let side = 0.3 * 0.01f64.powf(rng.f64());
    let around = Window(p[2].map(|centre| [centre - side * rng.f64(), centre + side * rng.f64()]));
    let window = around.meet(geometry.window(4, least_t))?;
    let (frame, step) = &random_frame(rng, geometry.is_real);
    let costs = [DeviceCosts::CPU, DeviceCosts::of_gpu(1)][rng.usize(..2)];
    let plane_density = 3e4f64.powf(rng.f64()) / window.area();
    let [p2, p3, p4, p5] = p;
    let request =
        RegionRequest { geometry, p2, p3, least_t, window, plane_density, frame, costs, isa };
    let grid = cover.narrow(&request)?;
    (0..2).all(|i| holds(grid.window.0[i], p4[i])).then_some(())?;
    let index = [0, 1].map(|i| {
        let [low, high] = grid.window.0[i];
        (((p4[i] - low) / (high - low) * grid.counts[i] as f64) as usize).min(grid.counts[i] - 1)
    });
    let at = frame.coordinates(p5);
    let mut cells = Vec::new();
    let mut sides = Vec::new();
    let margins = frame.slopes.map(|slope| (1e-7 * (1.0 + slope.abs()) / step) as f32);
    cover.bound(&request, grid, Regions { cells: &mut cells, sides: &mut sides, margins });

    let (sides, empty) = if geometry.is_real {
        let cells = [cells[index[0]], cells[grid.counts[0] + index[1]]];
        (cells.map(|cell| sides[usize::from(cell.side)]), [0, 1].map(|i| cells[i].levels[signs[i]]))
    } else {
        let cell = cells[index[0] + index[1] * grid.counts[0]];
        let first = usize::from(cell.side);
        ([*sides.get(first)?, *sides.get(first + 1)?], cell.levels)
    };
    let is_at_level = |level: usize| {
        (0..2).all(|i| holds([sides[i].lows[level], sides[i].highs[level]].map(f64::from), at[i]))
    };
    let has_sign = |i: usize, sign: usize| {
        sides[i].runs[sign].iter().any(|run| holds(run.map(f64::from), at[i]))
    };
    (usize::from(empty[0])..LEVELS - usize::from(empty[1])).any(is_at_level).then_some(())?;
    (0..2).all(|i| has_sign(i, signs[i])).then(|| !has_sign(0, 1 - signs[0]))
}

#[test]
fn a_polynomial_at_the_limit_is_in_its_region() {
    for isa in Isa::available() {
        let mut cover = Cover::default();
        let mut with_signs = 0;
        for seed in 0..ROUNDS {
            let rng = &mut Rng::with_seed(seed);
            let t = if seed % 8 == 0 { rng.f64() } else { 1.0 };
            let covered = is_covered(rng, &mut cover, isa, t);
            with_signs += u64::from(covered.unwrap_or_else(|| panic!("{seed} with {isa:?}")));
        }
        assert!(with_signs > ROUNDS / 40, "{with_signs}");
    }
}

#[test]
fn most_polynomials_well_beyond_the_limit_are_outside() {
    let rng = &mut Rng::with_seed(1);
    let mut cover = Cover::default();
    let inside = (0..1000).filter_map(|_| is_covered(rng, &mut cover, Isa::fastest(), 1.3)).count();
    assert!(inside < 250, "{inside}");
}
