//! A set of places in a search, kept as the fewest slices.

use std::collections::BTreeMap;

use crate::kinds::getdecics::search::{Place, Slice};

/// Disjoint slices, each by its start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Slices(BTreeMap<Place, Place>);

impl Slices {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Slice> {
        self.0.iter().map(|(&start, &end)| start..end)
    }

    /// `slice` must not overlap the set.
    pub fn insert(&mut self, Slice { mut start, mut end }: Slice) {
        if start >= end {
            return;
        }
        if let Some((&earlier, &earlier_end)) = self.0.range(..end).next_back() {
            assert!(earlier_end <= start, "no place is searched twice");
            if earlier_end == start {
                start = earlier;
            }
        }
        end = self.0.remove(&end).unwrap_or(end);
        self.0.insert(start, end);
    }

    pub fn join(&mut self, other: &Self) {
        other.iter().for_each(|slice| self.insert(slice));
    }

    /// Takes out the start of the first slice, up to `pairs` numbers long.
    pub fn take(&mut self, pairs: u128) -> Option<Slice> {
        let (start, end) = self.0.pop_first()?;
        let cut = Place::before_pair(start.pair + pairs).min(end);
        self.insert(cut..end);
        Some(start..cut)
    }

    /// The rest of `whole`, if that holds the set.
    pub fn complement(&self, whole: &Slice) -> Option<Self> {
        let (mut rest, mut next) = (Self::default(), whole.start);
        for slice in self.iter().chain([whole.end..whole.end]) {
            if slice.start < next {
                return None;
            }
            rest.insert(next..slice.start);
            next = slice.end;
        }
        Some(rest)
    }

    /// The share of `whole` that the set covers, counting each pair alike, and a cut one as half.
    pub fn share_of(&self, whole: &Slice) -> f64 {
        let halves =
            |place: Place| 2 * place.pair + u128::from(place > Place::before_pair(place.pair));
        let covered: u128 = self.iter().map(|slice| halves(slice.end) - halves(slice.start)).sum();
        covered as f64 / halves(whole.end).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(start: u128, end: u128) -> Slice {
        Place::before_pair(start)..Place::before_pair(end)
    }

    #[test]
    fn pieces_taken_out_and_put_back_in_any_order_make_the_whole() {
        let (mut random, whole) = (fastrand::Rng::with_seed(1), pairs(0, 1000));
        let mut pending = Slices::default().complement(&whole).unwrap();
        let mut pieces: Vec<_> = std::iter::from_fn(|| pending.take(random.u128(1..50))).collect();
        random.shuffle(&mut pieces);
        let mut done = Slices::default();
        for piece in pieces {
            done.insert(piece);
            let rest = done.complement(&whole).unwrap();
            assert!((done.share_of(&whole) + rest.share_of(&whole) - 1.0).abs() < 1e-12);
        }
        assert_eq!(done.iter().collect::<Vec<_>>(), [whole]);
    }

    #[test]
    fn a_set_that_passes_the_end_has_no_complement() {
        let mut done = Slices::default();
        done.insert(pairs(5, 11));
        assert_eq!(done.complement(&pairs(0, 10)), None);
    }
}
