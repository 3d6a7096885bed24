//! These tests compare the full exact tests with PARI, and the decision that takes shortcuts with the
//! full tests.

use num_bigint::BigUint;

use super::*;
use crate::kinds::planned::family::{DiscriminantNorm, Scale};
use crate::kinds::planned::subfield::Subfield;
use crate::kinds::planned::testing::{Case, cases};
use crate::math::discriminant;

/// Decides whether g is a hit of the family, without taking any shortcut.
fn accepts_plainly(family: &Family, g: &Quintic) -> bool {
    let decider = Decider::new(family);
    let is_field = |checked: CheckedQuintic| {
        !checked.has_factor() && decider.has_right_discriminant(g, &checked)
    };
    family.subfield.is_normalised(g)
        && decider.check_discriminant(g).is_ok_and(is_field)
        && precise::is_within_limit(family, g)
}

fn family(radicand: i64, norm: &[(u32, u32)], scale: u32) -> Family {
    let subfield = Subfield::new(radicand).unwrap();
    let norm = DiscriminantNorm(norm.to_vec());
    Family { subfield, norm, scale: Scale(scale) }
}

/// Returns B with `step` added to the exponent of p, or `None` if that exponent would be negative.
fn moved(norm: &DiscriminantNorm, p: u32, step: i32) -> Option<DiscriminantNorm> {
    let mut factors: Vec<_> = norm.0.iter().copied().filter(|factor| factor.0 != p).collect();
    factors.extend(Some((p, norm.exponent(p).checked_add_signed(step)?)).filter(|f| f.1 > 0));
    factors.sort_unstable();
    Some(DiscriminantNorm(factors))
}

fn assert_decisions_agree_with_pari(seed: u64, count: usize) {
    let Some(cases) = cases(seed, count) else { return };
    let [mut accepted, mut rational, mut reducible, mut ramified_elsewhere] = [0; 4];
    for case @ Case { subfield, g, norm, is_whole_norm, size } in &cases {
        let decide = |norm: DiscriminantNorm, steps_above: u32| {
            // The test uses scales above 1 too, so that every quintic can be tried both just within
            // the limit and just past it.
            let mut family = Family { subfield: *subfield, norm, scale: Scale(1) };
            family.scale = Scale((size / family.size_limit()) as u32 + steps_above);
            let accepts = Decider::new(&family).decide(g).is_ok();
            assert_eq!(accepts, accepts_plainly(&family, g), "{case:?} in {family:?}");
            accepts
        };
        let Some(norm) = norm else {
            // g is reducible here. Put the small primes of disc g into S, so that only its factor can
            // be the reason to reject g.
            let disc = subfield.field().norm(discriminant(subfield.field(), g)).into_parts().1;
            let small = crate::math::small_primes().take(30).filter(|_| disc != BigUint::ZERO);
            let factors = small.map(|p| (p, divide_out(disc.clone(), &p.into()).0 as u32));
            assert!(
                !decide(DiscriminantNorm(factors.filter(|f| f.1 > 0).collect()), 1),
                "{case:?}"
            );
            reducible += 1;
            continue;
        };
        assert_eq!(decide(norm.clone(), 1), *is_whole_norm, "{case:?}");
        assert!(!decide(norm.clone(), 0), "{case:?}");
        let primes = norm.0.iter().map(|factor| factor.0).chain([2, 3, 5]);
        for (p, step) in
            primes.flat_map(|p| [2, -2, -(norm.exponent(p) as i32)].map(|step| (p, step)))
        {
            if let Some(other) = moved(norm, p, step).filter(|other| other != norm) {
                assert!(!decide(other, 1), "{case:?} at {p}");
            }
        }
        accepted += usize::from(*is_whole_norm);
        rational += usize::from(*is_whole_norm && g.0.iter().all(|a| a.y == 0));
        ramified_elsewhere += usize::from(!*is_whole_norm);
    }
    let tally = [accepted / 10, rational, reducible, ramified_elsewhere];
    assert!(tally.iter().all(|&met| met > count / 100), "some case is hardly tested: {tally:?}");
}

#[test]
fn decisions_agree_with_pari() {
    assert_decisions_agree_with_pari(1, 400);
}

#[test]
#[ignore = "slow"]
fn many_more_decisions_agree_with_pari() {
    assert_decisions_agree_with_pari(2, 3000);
}

#[test]
fn a_size_of_exactly_martinets_bound_is_within_the_limit() {
    let g = Quintic::from([0, 0, 0, 0, -50, 35, 375, 20, -480, -367]);
    let decide = |scale| Decider::new(&family(-10, &[(2, 4), (5, 14)], scale)).decide(&g);
    assert_eq!([decide(1000), decide(999)], [Ok(()), Err(Rejection::TooLarge)]);
    assert!(accepts_plainly(&family(-10, &[(2, 4), (5, 14)], 1000), &g));
}

#[test]
fn a_prime_outside_s_must_not_ramify() {
    let g = Quintic::from([0, 0, 0, 0, 0, 0, 0, 0, -3, 0]);
    let decide = |norm| Decider::new(&family(-10, norm, 1000)).decide(&g);
    assert_eq!(decide(&[(5, 6)]), Err(Rejection::OtherDiscriminant));
    assert_eq!(decide(&[(3, 8), (5, 6)]), Ok(()));
}

#[test]
fn repeated_roots_get_their_size() {
    // (x − 1)⁴·(x + 4) has the size 40, and x⁵ has the size 0. Over Q(i) with this B, C is 80.
    let g = Quintic::from([0, 0, -10, 0, 20, 0, -15, 0, 4, 0]);
    for (scale, is_within) in [(500, true), (499, false)] {
        let family = family(-1, &[(2, 16), (5, 10)], scale);
        assert_eq!(precise::is_within_limit(&family, &g), is_within);
        let quick = Roots::new(family.subfield.field(), &g).is_within(family.size_limit());
        assert_ne!(quick, Some(!is_within));
        assert!(precise::is_within_limit(&family, &Quintic::default()));
        assert_eq!(Decider::new(&family).decide(&g), Err(Rejection::Reducible));
    }
}

#[test]
fn double_precision_leaves_a_close_size_open() {
    // The size of x⁵ − 32 is 40.
    let roots = Roots::new(
        Field { w_trace: 0, w_norm: 1 },
        &Quintic::from([0, 0, 0, 0, 0, 0, 0, 0, -32, 0]),
    );
    let answers = [39.999_99, 40.0 - 1e-11, 40.0 + 1e-11, 40.000_01].map(|at| roots.is_within(at));
    assert_eq!(answers, [Some(false), None, None, Some(true)]);
}

#[test]
fn the_largest_coefficients_are_rejected_without_overflow() {
    let mut rng = fastrand::Rng::with_seed(3);
    for radicand in [-1, 5, -8003, 7998] {
        let family = family(radicand, &[], 1);
        assert!(family.has_small_coefficients());
        let decider = Decider::new(&family);
        for _ in 0..200 {
            let mut g =
                Quintic::from([(); 10].map(|()| [i32::MIN, i32::MAX, 0, 1][rng.usize(..4)]));
            g.0[0] = family.subfield.a1_at(8);
            assert!(decider.decide(&g).is_err(), "{g:?}");
        }
    }
}
