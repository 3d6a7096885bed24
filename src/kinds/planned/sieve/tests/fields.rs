//! Integers of fields that PARI knows lie in their classes, and the short ones are found.

use std::collections::{BTreeMap, BTreeSet};

use super::{family, fastest, prepared, search};
use crate::kinds::planned::family::{DiscriminantNorm, Family, Scale};
use crate::kinds::planned::sieve::classes::{Classes, PrimeClasses};
use crate::kinds::planned::sieve::layout::Layout;
use crate::kinds::planned::sieve::part_of;
use crate::kinds::planned::sieve::parts::{Block, MOST_HALVINGS};
use crate::kinds::planned::subfield::Subfield;
use crate::kinds::planned::target::possible_exponents;
use crate::kinds::planned::testing::{Case, cases};
use crate::math::{PrimeIdeal, Quintic};
use crate::testing::{pari, shared};
use crate::work::Position;

/// Whether g is in the joined classes of these primes.
fn is_in_classes(subfield: Subfield, chosen: Vec<(PrimeIdeal, PrimeClasses)>, g: &Quintic) -> bool {
    let (classes, [_, a2, a3, a4, a5]) = (Classes::new(subfield, chosen), g.0.map(|a| a.widen()));
    let index = (0..9).position(|index| subfield.a1(index / 3, index % 3) == g.0[0]).unwrap();
    let (of_a1, of_pair) = (classes.given_a1(index), classes.given_pair(index, a2));
    let is_listed = |lists, level, a| {
        let (modulus, offsets) = classes.cosets(lists, level, 1e4);
        offsets.iter().filter(|&&offset| modulus.reduce(offset) == modulus.reduce(a)).count() == 1
    };
    let (mut lists, mut joined) = (Vec::new(), Vec::new());
    classes.narrow(&of_pair, (1, a3), &mut lists);
    classes.join(&lists, &mut joined);
    let reduced = |[a4, a5]: [_; 2]| [classes.moduli[2].reduce(a4), classes.moduli[3].reduce(a5)];
    let is_joined = joined.into_iter().any(|class| reduced(class) == reduced([a4, a5]));
    is_listed(&of_a1, 0, a2) && is_listed(&of_pair, 1, a3) && is_joined
}

#[test]
fn random_integers_of_random_fields_lie_in_their_classes() {
    let Some(mut cases) = cases(7, 600) else { return };
    cases.sort_by_key(|case| case.subfield);
    let mut seen = BTreeSet::new();
    for Case { subfield, g, norm, .. } in cases {
        let mut fitting = Vec::new();
        for (p, exponent) in norm.unwrap_or_default().0 {
            // If p splits, PARI's exponent is a sum of two, and some pair must fit.
            let above = PrimeIdeal::above(subfield.field(), p);
            let fits = |ideal: PrimeIdeal, c: u32| {
                let fits =
                    |choice: PrimeClasses| is_in_classes(subfield, vec![(ideal, choice)], &g);
                possible_exponents(ideal).contains(&c)
                    && PrimeClasses::choices(subfield, ideal, c).into_iter().all(fits)
            };
            let splits = (0..=exponent).map(|c| [c, exponent - c]);
            let cs = match above[..] {
                [ideal] => Some([exponent / ideal.degree(), 0]).filter(|c| fits(ideal, c[0])),
                _ => splits.into_iter().find(|c| fits(above[0], c[0]) && fits(above[1], c[1])),
            };
            let cs = cs.unwrap_or_else(|| panic!("{g} over {subfield} at {p}^{exponent}"));
            seen.insert((p.min(7), above[0].ramification(), above[0].degree(), cs[0]));
            let finest = |(ideal, c)| (ideal, PrimeClasses::choices(subfield, ideal, c).remove(0));
            fitting.push(above.into_iter().zip(cs).map(finest).collect::<Vec<_>>());
        }
        fitting.truncate(3);
        assert!(is_in_classes(subfield, fitting.concat(), &g), "{g} over {subfield}");
    }
    assert!(seen.len() > 55, "{}", seen.len());
}

/// Searches only the block of each quintic, in the part that holds it.
fn assert_found(family: &Family, quintics: &BTreeSet<Quintic>) {
    const PARTS: u32 = 3;
    let (layout, units) =
        (Layout::new(family), [0, 1, 2].map(|part| prepared(family, part, PARTS)));
    for g in quintics {
        let ([a1, a2, a3, a4, _], unit) = (g.0, &units[part_of(g, PARTS) as usize]);
        let pairs =
            layout.pairs.iter().filter(|pair| (layout.a1(pair.a1_index), pair.a2) == (a1, a2));
        let mut items = pairs
            .flat_map(|pair| pair.first_item.checked_add_signed((a3.y - pair.first_row).into()));
        let is_found = items.any(|item| {
            (0..=MOST_HALVINGS).any(|halvings| {
                let first = Block::holding(a4.widen(), halvings).corners()[0];
                let at = |x| Position { item: item.into(), within: [a3.x, first.y as i32, x] };
                search(unit, at(first.x as i32)..at(first.x as i32 + 1), fastest()).contains(g)
            })
        });
        assert!(is_found, "{g} in {family:?}");
    }
}

#[test]
fn a_size_of_exactly_the_bound_is_found() {
    let g = Quintic::from([0, 0, 0, 0, -50, 35, 375, 20, -480, -367]);
    assert_found(&family(-10, "2^4*5^14", 1000), &[g].into());
}

/// `show` prints D, the factors of B, and the first and last few short generators of a quintic's
/// field, if that is of degree 10 and ramifies at three small primes at most. The quintics are
/// wild at 2, 3 or 5, rational, or of the four families on whose planes everything survives.
const FIELDS: &str = r#"
{show(D, g) = my(P = quadratic(D), f, k, B, all);
    if(poldegree(nffactor(P, g)[1, 1]) < 5, return(0));
    until(issquarefree(f), f = polresultant(P, subst(g, x, x + k++ * y), y));
    B = abs(nfdisc(f) / poldisc(P)^5);
    if(omega(B * poldisc(P)) > 3 || vecmax(factor(2 * B)[, 1]) > 200, return(0));
    if(B * poldisc(P)^4 > 10^20, return(0));
    all = generators(polredbest(f), D);
    if(#all > 4, all = concat(all[1..2], all[-2..-1]));
    print([D, [Vec(r) | r <- Col(factor(B))], all]); 1;}
some(n) = random(2 * n + 1) - n;
{for(kind = 0, 8, my(count); while(count < 5,
    my(D = [-1, 2, -2, -3, 3, 5, -5, 6, -6, -7, 10, -10, 13, -15][1 + random(14)], a = some(2), q);
    q = if(kind < 3, [2, 3, 5][kind + 1], 1);
    my(any = () -> some(2) + some(1) * y, b = any() * [1, 2, 3, 4, 5, 9][1 + random(6)]);
    count += show(D, lift(Mod(1, quadratic(D)) * [
        (x^4 + q * (some(1) * x^2 + any() * x + any())) * x + q * any(),
        x^3 * (x^2 + some(1)) + q * (some(1) * x^2 + any() * x + any()),
        x^5 + q * (some(1) * x^3 + some(1) * x^2 + some(2) * x) + b,
        x^5 + Pol(vector(5, i, some(1) + some(1) * y)),
        x^5 + Pol(vector(5, i, some(3))),
        x^5 + b,
        x^5 + 5 * (a + !a * y) * x^3 + 5 * (a + !a * y)^2 * x + b,
        x^5 + 10 * (a + !a) * x^3 + 45 * (a + !a)^2 * x + b * 4,
        x^5 + 5 * (a + !a) * x^4 + 40 * (a + !a)^2 * x^3 + b * 8][kind + 1]))))}
"#;

#[test]
fn the_short_generators_of_random_fields_are_found() {
    let Some(script) = shared("tables/generators.gp") else { return };
    let Some(lines) = pari(&format!("read({script:?}); setrand(1);\n{FIELDS}")) else { return };
    assert_eq!(lines.lines().count(), 45);
    let mut families = BTreeMap::<_, BTreeSet<_>>::new();
    for line in lines.lines() {
        let (radicand, norm, quintics): (i64, _, Vec<[i32; 10]>) =
            serde_json::from_str(line).unwrap();
        let subfield = Subfield::new(radicand).unwrap();
        let family = Family { subfield, norm: DiscriminantNorm(norm), scale: Scale::FULL };
        assert!(!quintics.is_empty(), "{line}");
        families.entry(family).or_default().extend(quintics.into_iter().map(Quintic::from));
    }
    families.iter().for_each(|(family, quintics)| assert_found(family, quintics));
}
