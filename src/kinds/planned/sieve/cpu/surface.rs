//! disc g for one triple at one place, as a polynomial in a4 and a5, in floating point.
//!
//! With c = p4, and d = p5 plus a constant, disc g = 3125·((d² + A(c))² + B(c)·d + C(c)). Every
//! value is a whole number that its type holds exactly, so fused and plain arithmetic agree.

use crate::device::lanes::{Floats, Lanes, ROUNDER};
use crate::kinds::planned::sieve::places::Place;

/// Adding this leaves the nearest whole number in the low bits.
const DOUBLE_ROUNDER: f64 = (3u64 << 51) as f64;

/// Reduction modulo p of numbers below 2⁵¹, to at most p/2 + 1 in size.
#[derive(Clone, Copy)]
pub(super) struct Modulo {
    pub p: f64,
    pub inverse: f64,
}

impl Modulo {
    #[inline(always)]
    pub fn new(place: &Place) -> Self {
        Self { p: place.p.into(), inverse: 1.0 / f64::from(place.p) }
    }

    #[inline(always)]
    pub fn reduce(self, x: f64) -> f64 {
        x - self.p * (x * self.inverse + DOUBLE_ROUNDER - DOUBLE_ROUNDER)
    }

    /// The residue from 0 to p − 1.
    #[inline(always)]
    pub fn index(self, x: f64) -> u32 {
        let reduced = self.reduce(x);
        (reduced + if reduced < 0.0 { self.p } else { 0.0 } + DOUBLE_ROUNDER).to_bits() as u32
    }
}

/// Reduction modulo p in lanes, of numbers below 2²⁴ − p, to at most p/2 + 2 in size.
#[derive(Clone, Copy)]
pub(super) struct LaneModulo<L: Lanes> {
    lanes: L,
    minus_p: L::F,
    inverse: L::F,
    /// What makes a reduced number positive.
    pub offset: f32,
}

impl<L: Lanes> LaneModulo<L> {
    #[inline(always)]
    pub fn new(lanes: L, place: &Place) -> Self {
        let (p, offset) = (place.p as f32, (place.p / 2 + 3) as f32);
        Self { lanes, minus_p: lanes.float(-p), inverse: lanes.float(1.0 / p), offset }
    }

    #[inline(always)]
    pub fn reduce(self, x: L::F) -> L::F {
        let rounder = self.lanes.float(ROUNDER);
        (x.mul_add(self.inverse, rounder) - rounder).mul_add(self.minus_p, x)
    }

    /// 1 where the place passes the value `lowered` + `offset`, and else 0.
    #[inline(always)]
    pub fn passes(self, place: &Place, lowered: L::F) -> L::W {
        let index = self.lanes.whole(self.reduce(lowered) + self.lanes.float(self.offset));
        self.lanes.bits(&place.passes, place.p + 8, index)
    }
}

/// The constants of one triple at one place. Each is reduced.
#[derive(Clone, Copy)]
pub(super) struct Surface {
    pub w: f32,
    /// c = a4 + `c0`, and d = a5 + `d_slope`·c + `d0`.
    pub c0: f32,
    pub d_slope: f32,
    pub d0: f32,
    /// The coefficients of A, B and C, from the constant on.
    pub a: [f32; 3],
    pub b: [f32; 4],
    pub c: [f32; 6],
}

impl Surface {
    pub fn new(place: &Place, triple: [[i32; 2]; 3]) -> Self {
        let modulo = Modulo::new(place);
        let r = |x: f64| modulo.reduce(x);
        let (w, fifth, half) =
            (r(place.w.into()), r(place.fifth.into()), f64::from(place.p / 2 + 1));
        let [a1, a2, a3] = triple.map(|[x, y]| r(f64::from(x) + f64::from(y) * w));
        let s = r(a1 * fifth);
        let ss = r(s * s);
        let (a, b) = (r(a2 - 10.0 * ss), r(a3 + s * (20.0 * ss - 3.0 * a2)));
        let c0 = r(ss * (3.0 * a2 - 15.0 * ss) - 2.0 * s * a3);
        let (aa, bb, h) = (r(a * a), r(b * b), r(-3.0 * r(a * b) * fifth * half));
        let (aaa, bbb, hh) = (r(aa * a), r(bb * b), r(h * h));
        // The coefficients of p5², p5 and 1 in the discriminant, as polynomials in c.
        let monic = |x: f64| r(r(x) * f64::from(place.over_3125));
        let k2 =
            [108.0 * aaa * aa + 825.0 * aa * bb, 2250.0 * bb - 900.0 * aaa, 2000.0 * a].map(monic);
        let k1 = [
            bbb * (16.0 * aaa + 108.0 * bb),
            -b * (72.0 * aa * aa + 630.0 * a * bb),
            560.0 * aa * b,
            -1600.0 * b,
        ];
        let k0 =
            [-bb * (4.0 * aaa + 27.0 * bb), 16.0 * aa * aa + 144.0 * a * bb, -128.0 * aa, 256.0];
        let (k1, k0) = (k1.map(monic), k0.map(monic));
        // Putting p5 = d − h takes away the cubic term.
        let [x0, x1, x2] = [k2[0] - 6.0 * hh, k2[1], k2[2]].map(|x| r(x * half));
        let linear = [
            k1[0] + h * (8.0 * hh - 2.0 * k2[0]),
            k1[1] - 2.0 * h * k2[1],
            k1[2] - 2.0 * h * k2[2],
            k1[3],
        ];
        let constant = [
            hh * (k2[0] - 3.0 * hh) - h * k1[0] - x0 * x0,
            hh * k2[1] - h * k1[1] - 2.0 * x0 * x1,
            k0[0] + hh * k2[2] - h * k1[2] - 2.0 * x0 * x2 - x1 * x1,
            k0[1] - h * k1[3] - 2.0 * x1 * x2,
            k0[2] - x2 * x2,
            k0[3],
        ];
        Self {
            w: w as f32,
            c0: c0 as f32,
            d_slope: -s as f32,
            d0: r(h + s * c0 + ss * (a3 + s * (4.0 * ss - a2))) as f32,
            a: [x0, x1, x2].map(|x| x as f32),
            b: linear.map(|x| r(x) as f32),
            c: constant.map(|x| r(x) as f32),
        }
    }

    /// A, B, C and d at one point.
    #[inline(always)]
    fn at(&self, modulo: Modulo, a4: [i32; 2], a5: [i32; 2]) -> [f64; 4] {
        let residue = |[x, y]: [i32; 2]| f64::from(x) + f64::from(y) * f64::from(self.w);
        let c = modulo.reduce(residue(a4) + f64::from(self.c0));
        let horner = |start: f64, terms: &[f32]| {
            modulo.reduce(terms.iter().rfold(start, |value, &term| value * c + f64::from(term)))
        };
        let d = modulo.reduce(residue(a5) + f64::from(self.d_slope) * c + f64::from(self.d0));
        [
            horner(0.0, &self.a),
            horner(0.0, &self.b),
            horner(horner(0.0, &self.c[3..]), &self.c[..3]),
            d,
        ]
    }
}

/// disc g on one plane, over 3125 and a square, as (t² + a)² + b·t + c. A column adds 1 to t.
pub(super) struct Line<L: Lanes> {
    pub modulo: LaneModulo<L>,
    terms: [L::F; 3],
    /// The t of the point that the line was made for, from 0 to p − 1.
    pub start: u32,
}

impl<L: Lanes> Line<L> {
    #[inline(always)]
    pub fn new(lanes: L, place: &Place, surface: &Surface, a4: [i32; 2], a5: [i32; 2]) -> Self {
        let (scalar, modulo) = (Modulo::new(place), LaneModulo::new(lanes, place));
        let ([a, b, c, d], over) = (surface.at(scalar, a4, a5), f64::from(place.over_column_step));
        let over_square = scalar.reduce(over * over);
        let terms = [
            lanes.float(scalar.reduce(a * over_square) as f32),
            lanes.float(scalar.reduce(b * over_square * over) as f32),
            lanes.float(scalar.reduce(c * over_square * over_square) as f32 - modulo.offset),
        ];
        Self { modulo, terms, start: scalar.index(d * over) }
    }

    /// The value for [`LaneModulo::passes`], at a t below 4,000.
    #[inline(always)]
    pub fn value(&self, t: L::F) -> L::F {
        let [a, b, c] = self.terms;
        let square = self.modulo.reduce(t.mul_add(t, a));
        square.mul_add(square, t.mul_add(b, c))
    }
}

/// The surfaces of one triple, made as they are needed.
#[derive(Default)]
pub(super) struct Surfaces {
    triple: [[i32; 2]; 3],
    made: Vec<Surface>,
}

impl Surfaces {
    pub fn reset(&mut self, triple: [[i32; 2]; 3]) {
        self.triple = triple;
        self.made.clear();
    }

    #[inline(always)]
    pub fn get(&mut self, places: &[Place], index: usize) -> &Surface {
        while self.made.len() <= index {
            self.made.push(Surface::new(&places[self.made.len()], self.triple));
        }
        &self.made[index]
    }
}
