//! Seeded quintics for the tests, with what PARI says of each.

use super::family::DiscriminantNorm;
use super::subfield::Subfield;
use crate::math::samples::samples;
use crate::math::{Element, Quintic, shifted};
use crate::testing::pari;

/// A normalised quintic with PARI's facts about it. Many of the cases are wildly ramified, reducible,
/// rational or of large index.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub subfield: Subfield,
    pub g: Quintic,
    /// The part of B that is made of primes below 1,000, or `None` if g is reducible.
    pub norm: Option<DiscriminantNorm>,
    /// Whether `norm` is all of B, so that B has no prime above 1,000.
    pub is_whole_norm: bool,
    pub size: f64,
}

/// The PARI function `facts` prints the size of a quintic and the factors of its B. For a reducible
/// quintic, it prints the factor 0.
const PARI_FUNCTIONS: &str = "
{facts(D, c) = my(P = quadpoly(if(D % 4 == 1, D, 4 * D), y), B = [[0, 0]], f, Q, k, t);
    my(g = Pol(concat(1, [c[2 * i - 1] + c[2 * i] * y | i <- [1..5]])));
    foreach(polroots(P), w, my(r = polroots(subst(g, y, w))); t += norml2(r) - norm(vecsum(r)) / 5);
    if(poldegree(nffactor(P, g)[1, 1]) == 5,
        until(issquarefree(f), f = polresultant(P, subst(g, x, x + k++ * y), y));
        Q = factor(abs(norm(Mod(poldisc(g), P)) * poldisc(P)))[, 1]~;
        f = nfdisc([f, Q]) / poldisc(P)^5;
        B = [[min(q, 10^6), valuation(f, q)] | q <- Q, valuation(f, q)]);
    printf(\"[%.9f, %s]\\n\", t, B);}
";

/// Returns `count` random cases, or `None` if PARI is not installed.
pub(crate) fn cases(seed: u64, count: usize) -> Option<Vec<Case>> {
    let quintics = samples(seed).filter_map(|sample| {
        let subfield = Subfield::new(sample.field.radicand()).ok()?;
        // The generator w of a sample is either PARI's w or its negative. In the second case, y
        // changes sign.
        let sign = if sample.field.w_trace < 0 { -1 } else { 1 };
        let is_small =
            |(a, k): (&Element, u32)| a.x.unsigned_abs().max(a.y.unsigned_abs()) < 7u32.pow(k);
        (subfield.radicand().abs() < 100 && sample.g.0.iter().zip(2..).all(is_small)).then(|| {
            (subfield, normalised(subfield, sample.g.0.map(|a| Element::new(a.x, a.y * sign))))
        })
    });
    let quintics: Vec<_> = quintics.take(count).collect();
    let questions = quintics.iter().map(|(subfield, g)| format!("facts({subfield}, {g})\n"));
    let answers = pari(&(PARI_FUNCTIONS.to_owned() + &questions.collect::<String>()))?;
    assert_eq!(answers.lines().count(), count);
    let case = |((subfield, g), answer): ((Subfield, Quintic), &str)| {
        let (size, mut factors): (f64, Vec<(u32, u32)>) = serde_json::from_str(answer).unwrap();
        let is_whole_norm = factors.iter().all(|&(p, _)| p < 1000);
        factors.retain(|&(p, _)| p < 1000);
        let norm = (factors != [(0, 0)]).then_some(DiscriminantNorm(factors));
        Case { subfield, g, norm, is_whole_norm, size }
    };
    Some(quintics.into_iter().zip(answers.lines()).map(case).collect())
}

/// A normalised form of the monic quintic whose coefficients a1 … a5 are `lower`.
fn normalised(subfield: Subfield, lower: [Element; 5]) -> Quintic {
    let field = subfield.field();
    let mirrored = |a: [Element; 5]| [-a[0], a[1], -a[2], a[3], -a[4]];
    let conjugate = lower.map(|a| field.conjugate(a));
    let forms = [lower, mirrored(lower), conjugate, mirrored(conjugate)];
    let moved = |form: [Element; 5], index: u32| {
        let gap = subfield.a1_at(index) - form[0];
        let shift = Element::new(gap.x / 5, gap.y / 5).widen::<i64>();
        let a = shifted(field, Quintic(form).coefficients(), shift);
        let small = |c: i64| i32::try_from(c).unwrap();
        Quintic(std::array::from_fn(|k| Element::new(small(a[k + 1].x), small(a[k + 1].y))))
    };
    let mut all = forms.into_iter().flat_map(|form| (0..9).map(move |index| moved(form, index)));
    all.find(|g| subfield.is_normalised(g)).expect("every quintic has a normalised form")
}
