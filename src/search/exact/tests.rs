//! The full tests are held to PARI, and the shortcuts to the full tests.

use std::fmt::Write;

use super::samples::{Sample, samples};
use super::*;
use crate::testing::pari;

/// 0 for a polynomial that is not flagged, up to 3 for a hit. Only the primes of Norm(D) can
/// ramify, so `nfdisc` gets those: it would otherwise have to factor Res(u, v).
const PARI_GRADE: &str = "
outside(n, S) = foreach(S, p, n /= p^valuation(n, p)); abs(n);
flagged(f, S) = my(n = poldisc(f)); n && issquare(outside(n, S));
{grade(P, a, S) = my(g = Pol(concat(1, a)), f = polresultant(P, g, y), Q);
    if(!flagged(f, S), return(0));
    if(!polisirreducible(f), return(1));
    Q = factor(outside(norm(Mod(poldisc(g), P)), S), 2^16)[, 1]~;
    foreach(Q, q, foreach(factor(q)[, 1], p, if(nfdisc([f, [p]]) % p == 0, return(2))));
    3;}
";

#[test]
fn grades_agree_with_pari() {
    let samples: Vec<_> =
        samples(1).take(std::env::var("N").map_or(3000, |n| n.parse().unwrap())).collect();
    let mut script = PARI_GRADE.to_owned();
    for Sample { field, primes, g } in &samples {
        let a = g.0.map(|a| format!("{} + {}*y", a.x, a.y)).join(", ");
        let (trace, norm) = (field.w_trace, field.w_norm);
        writeln!(script, "print(grade(y^2 - ({trace})*y + {norm}, [{a}], {primes:?}))").unwrap();
    }
    let Some(answers) = pari(&script) else { return };
    assert_eq!(answers.lines().count(), samples.len());
    let mut tally = [0; 4];
    for (sample, answer) in samples.iter().zip(answers.lines()) {
        let grade = Judge::new(sample.field, &sample.primes).grade(&sample.g);
        let full = Judge::new(sample.field, &sample.primes).grade_in_full(&sample.g);
        assert_eq!(grade, full, "{sample:?}");
        let level = grade.map_or(0, |grade| grade as usize + 1);
        tally[level] += 1;
        assert_eq!(level.to_string(), answer, "{sample:?}");
    }
    println!("{tally:?}");
}
