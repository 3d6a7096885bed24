//! The index of O_K[α] in the maximal order at one prime p, by Zassenhaus's Round 2.
//!
//! Let I be the radical of p in an order. By the theorem of Pohst and Zassenhaus, the order is
//! maximal at p exactly when the ring of multipliers of I is no larger than the order. Otherwise that
//! ring replaces the order, and the step is repeated. An order is held as its multiplication table
//! modulo a power of p. Each step needs the table modulo p², and loses two p-adic digits of the
//! table's precision.

use std::array::from_fn;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::ToPrimitive;

use super::{Element, Field, Quintic, Ring};

/// The rank of the order over Z.
const RANK: usize = 10;

type Vector<T = i64> = [T; RANK];

/// Whether p has exactly this exponent in the index of O_K[x]/(g) in its maximal order. The prime
/// p is below 1,024, and disc g ≠ 0.
pub(crate) fn index_has_exponent(field: Field, g: &Quintic, p: u32, exponent: u32) -> bool {
    // First try `i128`, with as many digits as keep the table's entries below 2⁶⁴. That leaves room
    // to multiply an entry by a coefficient of g and the norm of w, or by 1000·p³. If those digits
    // run out, start again in big integers.
    RingOrder::<i128>::new(field, g, p, u64::MAX.ilog(p.into()))
        .has_index(exponent)
        .or_else(|| RingOrder::<BigInt>::new(field, g, p, 2 * exponent + 2).has_index(exponent))
        .expect("each step but the last enlarges the order, so these digits are enough")
}

/// An order, with the products of its basis elements modulo p^`digits`.
struct RingOrder<T> {
    p: i64,
    digits: u32,
    table: Vec<Vector<Vector<T>>>,
}

impl<T: Ring + Integer + ToPrimitive> RingOrder<T> {
    /// Builds the order O_K[α], with the basis 1, w, α, w·α, …, w·α⁴.
    fn new(field: Field, g: &Quintic, p: u32, digits: u32) -> Self {
        let modulus = num_traits::pow(T::from(p as i32), digits as usize);
        let reduced = |a: Element<T>| Element::new(a.x % modulus.clone(), a.y % modulus.clone());
        let a = g.coefficients::<T>();
        let constant = |n| Element::new(n, 0).widen::<T>();
        let mut powers: Vec<[Element<T>; 5]> = vec![from_fn(|k| constant(i32::from(k == 0)))];
        // Write α⁰ … α⁸ in the basis 1, α, …, α⁴ over O_K. Each power is α times the one before,
        // reduced by g(α) = 0.
        for n in 0..8 {
            let last = &powers[n];
            powers.push(from_fn(|k| {
                let shifted = if k == 0 { constant(0) } else { last[k - 1].clone() };
                reduced(shifted - field.mul(last[4].clone(), a[5 - k].clone()))
            }));
        }
        let product = |i: usize, j: usize| {
            let times_w = |a, _| reduced(field.mul(a, Element::new(0, 1).widen()));
            let power = powers[i / 2 + j / 2].clone().map(|a| (0..i % 2 + j % 2).fold(a, times_w));
            from_fn(|k| if k % 2 == 0 { power[k / 2].x.clone() } else { power[k / 2].y.clone() })
        };
        let table = (0..RANK).map(|i| from_fn(|j| product(i, j))).collect();
        Self { p: p.into(), digits, table }
    }

    /// Whether p has this exponent in the index of this order in the maximal order, or `None` if the
    /// digits run out. Each round finds the ring of multipliers, and subtracts what the order gains
    /// from the exponent. The loop stops when the order is maximal, or has gained more than the
    /// exponent.
    fn has_index(mut self, mut exponent: u32) -> Option<bool> {
        while self.digits >= 2 {
            let multipliers = self.residues().multipliers();
            let gain = multipliers.0.iter().flatten().count() as u32;
            if gain == 0 || gain > exponent {
                return Some(gain == 0 && exponent == 0);
            }
            exponent -= gain;
            self = self.enlarged(&multipliers);
        }
        None
    }

    fn residues(&self) -> RingOrder<i64> {
        let square = T::from((self.p * self.p) as i32);
        let residue = |c: &T| (c.clone() % square.clone()).to_i64().expect("it is below p²");
        let row = |row: &Vector<Vector<T>>| row.each_ref().map(|v| v.each_ref().map(residue));
        RingOrder { p: self.p, digits: 2, table: self.table.iter().map(row).collect() }
    }

    /// The larger order that is spanned by this order and the elements u/p, for u in `multipliers`.
    fn enlarged(&self, multipliers: &Subspace) -> Self {
        let p = T::from(self.p as i32);
        let modulus = num_traits::pow(p.clone(), self.digits as usize - 2);
        let mut table = self.table.clone();
        for (i, j) in (0..RANK).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let [a, b] = [i, j].map(|k| multipliers.0[k].unwrap_or(unit_vector(k)));
            let poles = [i, j].iter().filter(|&&k| multipliers.0[k].is_some()).count();
            let divisor = num_traits::pow(p.clone(), poles);
            let coordinates = multipliers.coordinates_times_p(self.product(&a, &b), self.p);
            table[i][j] = coordinates.map(|c| c / divisor.clone() % modulus.clone());
            table[j][i] = table[i][j].clone();
        }
        Self { p: self.p, digits: self.digits - 2, table }
    }

    /// The product a·b, not reduced modulo the power of p. The coordinates of a and b must be at most
    /// p in absolute value.
    fn product(&self, a: &Vector, b: &Vector) -> Vector<T> {
        let mut sum: Vector<T> = from_fn(|_| T::zero());
        for (&a, row) in a.iter().zip(&self.table).filter(|(a, _)| **a != 0) {
            for (&b, entry) in b.iter().zip(row).filter(|(b, _)| **b != 0) {
                for (sum, c) in sum.iter_mut().zip(entry) {
                    *sum = sum.clone() + c.clone() * T::from((a * b) as i32);
                }
            }
        }
        sum
    }
}

impl RingOrder<i64> {
    /// The radical of p, as the subspace of nilpotent elements modulo p. That subspace is the kernel
    /// of the linear map a → a^(p⁴), so the code builds the matrix of a → a^p and squares it twice.
    fn radical(&self) -> Subspace {
        let times = |a: &Vector, b: &Vector| self.product(a, b).map(|c| c % self.p);
        let mut map: Vector<Vector> = from_fn(|i| {
            (0..self.p.ilog2()).rev().fold(unit_vector(i), |power, bit| {
                let square = times(&power, &power);
                if self.p >> bit & 1 == 1 { times(&square, &unit_vector(i)) } else { square }
            })
        });
        for _ in 0..2 {
            let entry = |i: usize, j: usize| (0..RANK).map(|k| map[i][k] * map[k][j]).sum::<i64>();
            map = from_fn(|i| from_fn(|j| entry(i, j) % self.p));
        }
        Subspace::kernel(map.map(Vec::from), self.p)
    }

    /// The subspace of the elements u, modulo p, for which u·I lies in p·I, where I is the radical of
    /// p.
    fn multipliers(&self) -> Subspace {
        let radical = self.radical();
        let basis: Vector<Vector> =
            from_fn(|k| radical.0[k].unwrap_or(unit_vector(k).map(|c| c * self.p)));
        let action = from_fn(|i| {
            let image = |b| radical.coordinates_times_p(self.product(&unit_vector(i), b), self.p);
            basis.iter().flat_map(image).map(|c| c / self.p).collect()
        });
        Subspace::kernel(action, self.p)
    }
}

/// A subspace of the order modulo p, given by a basis in reduced echelon form. Entry k is the basis
/// vector that has its pivot at position k, if there is such a vector.
struct Subspace(Vector<Option<Vector>>);

impl Subspace {
    /// The subspace of the linear combinations of `rows` that are 0 modulo p. The loop appends a unit
    /// vector to each row and does Gauss-Jordan elimination. The rows whose pivots fall in the
    /// appended columns then give a basis of the kernel.
    fn kernel(mut rows: Vector<Vec<i64>>, p: i64) -> Self {
        let width = rows[0].len();
        for (i, row) in rows.iter_mut().enumerate() {
            row.extend(unit_vector(i));
        }
        let mut pivots = Vec::new();
        for column in 0..width + RANK {
            let rank = pivots.len();
            let Some(found) = (rank..RANK).find(|&i| rows[i][column] % p != 0) else { continue };
            rows.swap(rank, found);
            let inverse = rows[rank][column].rem_euclid(p).extended_gcd(&p).x;
            let pivot: Vec<_> = rows[rank].iter().map(|c| c * inverse % p).collect();
            for row in &mut rows {
                let factor = row[column] % p;
                row.iter_mut().zip(&pivot).for_each(|(c, pivot)| *c -= factor * pivot);
            }
            rows[rank] = pivot;
            pivots.push(column);
        }
        Self(from_fn(|k| {
            let row = &rows[pivots.iter().position(|&column| column == width + k)?];
            Some(from_fn(|j| row[width + j].rem_euclid(p)))
        }))
    }

    /// Returns p times the coordinates of v in a basis of the lattice that this subspace and p
    /// generate. Basis vector k is the subspace's vector with its pivot at k, or p times the k-th
    /// unit vector if there is no such pivot.
    fn coordinates_times_p<T: Ring>(&self, v: Vector<T>, p: i64) -> Vector<T> {
        from_fn(|k| {
            if self.0[k].is_some() {
                return v[k].clone() * T::from(p as i32);
            }
            let terms = self.0.iter().zip(&v).filter_map(|(u, c)| Some((u.as_ref()?[k], c)));
            terms.fold(v[k].clone(), |rest, (u, c)| rest - c.clone() * T::from(u as i32))
        })
    }
}

fn unit_vector(k: usize) -> Vector {
    from_fn(|j| i64::from(j == k))
}
