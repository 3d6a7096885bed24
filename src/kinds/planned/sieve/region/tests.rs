//! Polynomials made from their roots, of a size just within the limit, lie in their regions.

use fastrand::Rng;

use super::*;
use crate::kinds::planned::sieve::tests::family;

const ROUNDS: u64 = 3000;

type Root = [f64; 2];

fn product([a, b]: Root, [c, d]: Root) -> Root {
    [a * c - b * d, a * d + b * c]
}

/// Five roots: scattered, in clusters of any tightness, on a line, or nearly a regular pentagon.
fn roots(rng: &mut Rng, is_real: bool) -> [Root; 5] {
    let noise = [0.0, 1e-4, 0.01, 0.1, 1.0][rng.usize(..5)];
    let (shape, turn, pairs) = (rng.u8(..5), rng.f64() * 7.0, rng.usize(..3));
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

/// p2 … p5 of the roots, once they are centred and scaled to this t.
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

fn holds([low, high]: [f64; 2], value: f64) -> bool {
    low <= value && value <= high
}

/// Covers a random window around one polynomial. Returns whether the region holds it, and whether
/// the region has bands.
fn is_covered(rng: &mut Rng, cover: &mut Cover, isa: Isa, t: f64) -> Option<bool> {
    let geometry = Geometry::new(&family([-1, 5][rng.usize(..2)], "5^3", 1000));
    let p = if geometry.is_real {
        let share = [rng.f64(), 0.5, 0.0, 1.0][rng.usize(..6).saturating_sub(2)];
        let [first, second] = [share, 1.0 - share].map(|s| coefficients(roots(rng, true), s * t));
        [0, 1, 2, 3].map(|k| [first[k][0], second[k][0]])
    } else {
        coefficients(roots(rng, false), t)
    };
    let is_within = |k: usize, least_t| {
        let window = geometry.window(k, least_t);
        geometry.slack(least_t) >= 0.0 && (0..2).all(|i| holds(window.0[i], p[k - 2][i]))
    };
    let least_t = geometry.least_t(p[0], p[1]);
    let of_pair = geometry.least_t_of_pair(p[0]);
    (is_within(2, [0.0; 2]) && is_within(3, of_pair) && is_within(4, least_t)).then_some(())?;

    let side = 0.3 * 0.01f64.powf(rng.f64());
    let around = Window(p[2].map(|centre| [centre - side * rng.f64(), centre + side * rng.f64()]));
    let window = around.meet(geometry.window(4, least_t))?;
    let (step, turn) = (0.01 * 0.001f64.powf(rng.f64()), rng.f64() * 7.0);
    let along = [step * turn.cos(), step * turn.sin()];
    let basis = [along, product(along, [rng.f64() - 0.5, 0.87 + 3.0 * rng.f64()])];
    let (planes, costs) = (1e5f64.powf(rng.f64()), [Costs::CPU, Costs::GPU][rng.usize(..2)]);
    let (plane_density, [p2, p3, p4, p5]) = (planes / window.area(), p);
    let uses_table = rng.u8(..3) == 0;
    let request =
        Request { geometry, p2, p3, least_t, window, plane_density, basis, costs, uses_table, isa };
    let window = cover.start_triple(&request)?;
    let live = cover.start(Request { window, ..request })?;
    (0..2).all(|i| holds(live.0[i], p4[i])).then_some(())?;
    let place = cover.cell_of(p4)?;
    for _ in 0..rng.usize(..20) {
        cover.cell_of(live.0.map(|[low, high]| low + (high - low) * rng.f64()));
    }
    cover.finish(planes as usize);

    let (cell, [first, second]) = (&cover.cells[place as usize], request.inverse_basis());
    let [u, v] = [0, 1].map(|i| p5[0] * first[i] + p5[1] * second[i]);
    (holds(cell.u.map(f64::from), u) && holds(cell.v.map(f64::from), v)).then_some(())?;
    let band = ((v - f64::from(cell.v[0])) / f64::from(BAND_ROWS)) as usize;
    let bands = &cover.bands[cell.bands.clone()];
    (bands.is_empty() || holds(bands[band].map(f64::from), u)).then_some(!bands.is_empty())
}

#[test]
fn a_polynomial_at_the_limit_is_in_its_region() {
    for isa in Isa::available() {
        let (mut cover, mut with_bands) = (Cover::default(), 0);
        for seed in 0..ROUNDS {
            let rng = &mut Rng::with_seed(seed);
            let t = if seed % 8 == 0 { rng.f64() } else { 1.0 };
            let covered = is_covered(rng, &mut cover, isa, t);
            with_bands += u64::from(covered.unwrap_or_else(|| panic!("{seed} with {isa:?}")));
        }
        assert!(with_bands > ROUNDS / 4 && with_bands < ROUNDS, "{with_bands}");
    }
}

#[test]
fn most_polynomials_well_beyond_the_limit_are_outside() {
    let (rng, mut cover) = (&mut Rng::with_seed(1), Cover::default());
    let inside = (0..1000).filter_map(|_| is_covered(rng, &mut cover, Isa::fastest(), 1.3)).count();
    assert!(inside < 250, "{inside}");
}
