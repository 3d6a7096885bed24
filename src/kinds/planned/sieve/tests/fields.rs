//! These tests take integers of fields for which PARI gives the discriminant. They check that each
//! quintic lies in its congruence classes, and that the search finds those within the size limit.

use std::collections::{BTreeMap, BTreeSet};

use super::{family, fastest, search_whole, unit};
use crate::kinds::planned::exact::Find;
use crate::kinds::planned::family::{DiscriminantNorm, Family, Scale};
use crate::kinds::planned::parts::Rule;
use crate::kinds::planned::sieve::classes::{Classes, PrimeChoice, PrimeClasses, Wide};
use crate::kinds::planned::sieve::local::{Digits, LocalPrime, LocalTable};
use crate::kinds::planned::subfield::Subfield;
use crate::kinds::planned::target::possible_exponents;
use crate::kinds::planned::testing::{Case, cases};
use crate::math::{Completion, Element, PrimeIdeal, Quintic, discriminant};
use crate::testing::{pari, shared};

fn a1_index(subfield: Subfield, g: &Quintic) -> u32 {
    (0..9).find(|&index| subfield.a1_at(index) == g.0[0]).unwrap()
}

/// Whether g is in the joined classes of these primes.
fn is_in_classes(subfield: Subfield, chosen: Vec<(PrimeIdeal, PrimeClasses)>, g: &Quintic) -> bool {
    let chosen =
        chosen.into_iter().map(|(ideal, classes)| PrimeChoice { ideal, classes, extra_digits: 0 });
    let classes = Classes::new(subfield, &Vec::from_iter(chosen));
    let [_, a2, a3, a4, a5] = g.0.map(|a| a.widen());
    let of_a1 = classes.given_a1(a1_index(subfield, g));
    let of_pair = classes.given_pair(a1_index(subfield, g), a2);
    let is_listed = |lists, level, a| {
        let (modulus, offsets) = classes.cosets(lists, level, 1e4);
        offsets.iter().filter(|&&offset| modulus.reduce(offset) == modulus.reduce(a)).count() == 1
    };
    let mut lists = Vec::new();
    classes.narrow(&of_pair, (1, a3), &mut lists);
    let mut joined = vec![[Element::new(0, 0); 2]];
    for (prime, list) in lists.iter().enumerate() {
        let terms = list.iter().map(|&class| classes.terms(prime, class));
        joined =
            terms.flat_map(|[x, y]| joined.iter().map(move |&[a4, a5]| [a4 + x, a5 + y])).collect();
    }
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
            // If p splits, PARI's exponent is the sum of c(P) over the two primes above p. The
            // quintic must fit some way of writing that sum.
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

/// Whether, in the table with these digits, the set for the cell of g holds the square class of disc
/// g.
fn is_in_table(prime: &LocalPrime, digits: Digits, g: &Quintic) -> bool {
    let table = LocalTable::get(prime, digits);
    let choice = PrimeChoice {
        ideal: prime.ideal,
        classes: prime.classes.clone(),
        extra_digits: digits.last,
    };
    let classes = Classes::new(prime.subfield, &[choice]);
    let [_, a2, a3, a4, a5]: [Wide; 5] = g.0.map(|a| a.widen());
    let of_pair = classes.given_pair(a1_index(prime.subfield, g), a2);
    let mut lists = Vec::new();
    classes.narrow(&of_pair, (1, a3), &mut lists);
    let row = table.row(a1_index(prime.subfield, g), a2);
    let masks = table.masks(&row, a3, lists[0]);
    let (_, first_bit) =
        table.mask_positions().find(|&(residue, _)| residue == table.modulus.reduce(a4)).unwrap();
    let (_, class) = table.completion.classify_exactly(&discriminant(prime.subfield.field(), g));
    lists[0].iter().enumerate().any(|(index, &own)| {
        let [of_a4, of_a5] = classes.terms(0, own);
        let words = table.class_masks(masks, index, class);
        let is_zero = |level: usize, a: Wide| classes.moduli[level].number(a) == 0;
        is_zero(2, of_a4 - a4)
            && table.a5_offsets.iter().zip(usize::from(first_bit)..).any(|(&offset, bit)| {
                is_zero(3, of_a5 + classes.a5_term(0, offset) - a5)
                    && words[bit / 32] >> (bit % 32) & 1 == 1
            })
    })
}

#[test]
fn random_integers_of_random_fields_have_the_square_classes_of_their_cells() {
    let Some(cases) = cases(9, 500) else { return };
    let mut seen = BTreeSet::new();
    for Case { subfield, g, norm, .. } in cases {
        for (p, exponent) in norm.unwrap_or_default().0.into_iter().filter(|&(p, _)| p <= 7) {
            // If p splits, PARI's exponent of p does not determine c(P), so p is skipped.
            let [ideal] = PrimeIdeal::above(subfield.field(), p)[..] else { continue };
            let c = exponent / ideal.degree();
            let classes = PrimeClasses::choices(subfield, ideal, c).remove(0);
            let prime = LocalPrime { subfield, ideal, exponent: Some(c), classes };
            for [earlier, last] in [[0, 0], [1, 1], [2, 3], [3, 3]] {
                if ideal.norm().saturating_pow(earlier + last) <= 64
                    && prime.classes.exponents()[2] + earlier > 0
                {
                    assert!(
                        is_in_table(&prime, Digits { earlier, last }, &g),
                        "{g} over {subfield} at {p}^{c}"
                    );
                    seen.insert((p, ideal.ramification(), c));
                }
            }
        }
    }
    assert!(seen.len() > 30, "{}", seen.len());
}

/// Outside S a witness may ramify in any way, so a cell must hold the class of every quintic whose
/// discriminant has an even valuation.
#[test]
fn tables_outside_s_hold_the_square_class_of_every_quintic() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (radicand, p, earlier, last) in
        [(-7, 2, 3, 3), (-7, 2, 1, 1), (5, 2, 2, 2), (-11, 3, 1, 1), (-1, 3, 1, 1)]
    {
        let subfield = Subfield::new(radicand).unwrap();
        for _ in 0..300 {
            let ideal = rng.choice(PrimeIdeal::above(subfield.field(), p)).unwrap();
            let prime =
                LocalPrime { subfield, ideal, exponent: None, classes: PrimeClasses::Ignored };
            let mut g = Quintic::from([(); 10].map(|()| rng.i32(-99..99) << rng.u32(..3)));
            g.0[0] = subfield.a1_at(rng.u32(..9));
            let (valuation, _) =
                Completion::of(ideal).classify_exactly(&discriminant(subfield.field(), &g));
            assert!(
                valuation % 2 == 1 || is_in_table(&prime, Digits { earlier, last }, &g),
                "{g} at {ideal:?}"
            );
        }
    }
}

/// Checks that the search finds each quintic as a hit. To save time, it searches only a very small
/// part of the family that holds the quintic.
fn assert_found(family: &Family, quintics: &BTreeSet<Quintic>) {
    const RADICES: [u32; 3] = [1_000_003, 1_000_033, 1_000_037];
    for g in quintics {
        let part = Rule::Digits(RADICES).part_of(g);
        let found = search_whole(&unit(family, 150, RADICES, [part; 2]), fastest());
        assert!(found.contains(&(*g, Find::Hit)), "{g} in {family:?}");
    }
}

#[test]
fn a_size_of_exactly_the_bound_is_found() {
    let g = Quintic::from([0, 0, 0, 0, -50, 35, 375, 20, -480, -367]);
    assert_found(&family(-10, "2^4*5^14", 1000), &[g].into());
}

/// A PARI script that prints random fields. For a quintic, `show` prints D, the factors of B, and the
/// first and last few short generators of its field. It skips a field unless that has degree 10 and
/// ramifies at no more than three small primes. The quintics are wild at 2, 3 or 5, or rational, or
/// of the four forms that have special planes.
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
{for(kind = 0, 8, my(count); while(count < 3,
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

/// A PARI script that prints fields which are unramified outside 2, 3 and 5. Most are wild at all
/// three primes. Each quintic depends on a parameter t, and its discriminant is a product of powers
/// of t, 1 − t and those primes. The script picks t so that t and 1 − t are units outside those
/// primes.
const FIELDS_OF_THREE_PRIMES: &str = r#"
{is_smooth(a) = a && vecmax(factor(2 * abs(norm(a)))[, 1]) <= 5;}
{foreach([30, -30, 6, -6, 10, -15, -1, 2], D, my(P = quadratic(D), count); while(count < 2,
    my(u = Mod(random(25) - 12 + (random(3) - 1) * y, P), v = [1, 2, 3, 4, 5, 6, 8, 9, 10][1 + random(9)], g, f, k, B, all);
    if(!is_smooth(u) || !is_smooth(u - v), next);
    g = lift(x^3 * (x - 5 * v)^2 - 108 * u * v^4);
    if(poldegree(nffactor(P, g)[1, 1]) < 5, next);
    until(issquarefree(f), f = polresultant(P, subst(g, x, x + k++ * y), y));
    f = polredbest(polredbest(f));
    B = abs(nfdisc(f) / poldisc(P)^5);
    if(valuation(B, 2) < 4 || valuation(B, 3) < 3 || valuation(B, 5) < 5, next);
    all = generators(f, D);
    print([D, [Vec(r) | r <- Col(factor(B))], [all[1 + random(#all)] | i <- [1..2]]]);
    count++))}
"#;

#[test]
fn the_short_generators_of_random_fields_are_found() {
    assert_generators_found(FIELDS, 27);
}

#[test]
fn the_short_generators_of_random_fields_that_are_wild_at_three_primes_are_found() {
    assert_generators_found(FIELDS_OF_THREE_PRIMES, 16);
}

fn assert_generators_found(fields: &str, count: usize) {
    let Some(script) = shared("tables/generators.gp") else { return };
    let Some(lines) = pari(&format!("read({script:?}); setrand(1);\n{fields}")) else { return };
    assert_eq!(lines.lines().count(), count);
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
