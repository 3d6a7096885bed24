//! Which points of a bundle's rows are candidates, as bit masks.
//!
//! Each row is cut into words, and each lane of a vector holds one word. The words serve all the
//! bundle's triples, whose own cuts then clear bits. No point is visited.

use super::batch::{Bundle, Point, Tally};
use super::cuts::{Band, Disc, Ring, TripleCuts, triple_cuts};
use super::lanes::{Floats, Lanes, MAX_LANES, Words};
use super::plan::Plan;

/// The points in a word: a shuffle of four bytes, less a shift of up to seven bits.
const WORD: i32 = 25;

/// The p that may be candidates, and those that surely are, in each lane: above the first edge and
/// up to the second.
#[derive(Clone, Copy)]
struct Span<L: Lanes> {
    lanes: L,
    q: L::F,
    outer: [L::F; 2],
    inner: [L::F; 2],
}

impl<L: Lanes> Span<L> {
    #[inline(always)]
    fn narrow(&mut self, centre: L::F, inner: L::F, outer: L::F) {
        self.inner = [self.inner[0].max(centre - inner), self.inner[1].min(centre + inner)];
        self.outer = [self.outer[0].max(centre - outer), self.outer[1].min(centre + outer)];
    }

    #[inline(always)]
    fn root(&self, square: L::F) -> L::F {
        square.max(self.lanes.float(0.0)).sqrt()
    }

    #[inline(always)]
    fn cut_band(&mut self, [at, slope, inner, outer]: Band<L::F>) {
        self.narrow(slope.mul_add(self.q, at), inner, outer);
    }

    #[inline(always)]
    fn cut_disc(&mut self, [p, q, inner, outer]: Disc<L::F>) {
        let height = (self.q - q) * (self.q - q);
        self.narrow(p, self.root(inner - height), self.root(outer - height));
    }

    /// Cuts by the ring's rim, and adds its hole to the inner and the outer `holes`.
    #[inline(always)]
    fn cut_ring(&mut self, ring: Ring<L::F>, origin: L::F, holes: &mut [L::W; 2]) {
        let [at, slope, inner, outer, m0, m1, m2] = ring;
        let centre = slope.mul_add(self.q, at);
        let middle = m2.mul_add(self.q, m1).mul_add(self.q, m0);
        self.narrow(centre, self.root(middle + inner), self.root(middle + outer));
        if middle.any_above(inner) {
            for (hole, width) in holes.iter_mut().zip([inner, outer]) {
                let half = self.root(middle - width);
                *hole = *hole | self.mask([centre - half, centre + half], origin);
            }
        }
    }

    /// The bits between two edges, where bit k stands for p = origin + 1 + k.
    #[inline(always)]
    fn mask(&self, [low, high]: [L::F; 2], origin: L::F) -> L::W {
        self.bits_from(low - origin).without(self.bits_from(high - origin))
    }

    #[inline(always)]
    fn bits_from(&self, bit: L::F) -> L::W {
        let lanes = self.lanes;
        let bit = bit.max(lanes.float(0.0)).min(lanes.float(WORD as f32));
        lanes.word(u32::MAX).shift_left(lanes.whole(bit))
    }
}

/// The words of one vector, a column for each of their numbers.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct WordBlock {
    /// The components of the a4 at bit 0. Below 2²³, they are exact.
    pub a4: [[f32; MAX_LANES]; 2],
    q: [f32; MAX_LANES],
    origin: [f32; MAX_LANES],
    edges: [[f32; MAX_LANES]; 4],
}

/// The words and the masks of one bundle after another.
pub(super) struct Rows<L: Lanes> {
    lanes: L,
    pub blocks: Vec<WordBlock>,
    /// The components of a3, a vector for each run of triples.
    pub a3s: Vec<[L::F; 2]>,
    /// By triple and then block, the points that are candidates or in doubt.
    pub masks: Vec<L::W>,
}

/// `values`, each in all lanes.
#[inline(always)]
fn spread<L: Lanes, const N: usize>(lanes: L, values: &[f32; N]) -> [L::F; N] {
    let mut spread = [lanes.float(0.0); N];
    for k in 0..N {
        spread[k] = lanes.float(values[k]);
    }
    spread
}

/// One lane of `values`, in all lanes.
#[inline(always)]
fn pick<L: Lanes, const N: usize>(lanes: L, values: &[L::F; N], lane: usize) -> [L::F; N] {
    let mut picked = *values;
    for k in 0..N {
        picked[k] = lanes.float(values[k].lanes()[lane]);
    }
    picked
}

impl<L: Lanes> Rows<L> {
    pub fn new(lanes: L) -> Self {
        Self { lanes, blocks: Vec::new(), a3s: Vec::new(), masks: Vec::new() }
    }

    /// Sets the masks for bundle number `index`, counts its points and adds its doubts.
    pub fn cut(
        &mut self,
        plan: &Plan,
        (index, bundle): (u32, &Bundle),
        a3s: &[[i32; 2]],
        doubts: &mut Vec<Point>,
    ) -> Tally {
        let (lanes, earlier_doubts) = (self.lanes, doubts.len());
        let sure = lanes.run(
            #[inline(always)]
            || {
                self.lay_words(plan, bundle);
                self.load_triples(a3s);
                match bundle.a1 {
                    [0, 0] => self.cut_triples::<true>(plan, index, bundle, doubts),
                    _ => self.cut_triples::<false>(plan, index, bundle, doubts),
                }
            },
        );
        Tally { sure, doubts: (doubts.len() - earlier_doubts) as u32, ..Tally::default() }
    }

    /// Covers with words what the cuts that ignore a3 leave of each row.
    #[inline(always)]
    fn lay_words(&mut self, plan: &Plan, bundle: &Bundle) {
        let (lanes, m11) = (self.lanes, i64::from(plan.m11));
        let [mut x, mut y] = bundle.corner.map(i64::from);
        self.blocks.clear();
        let mut words = 0;
        for first in (0..bundle.rows as usize).step_by(L::COUNT) {
            let count = L::COUNT.min(bundle.rows as usize - first);
            let (mut starts, mut ps, mut qs) =
                ([[0; 2]; MAX_LANES], [0.0; MAX_LANES], [0.0; MAX_LANES]);
            for lane in 0..count {
                starts[lane] = [x, y];
                ps[lane] = (2 * x + y * i64::from(plan.w_trace)) as f32 * 0.5 * plan.per_step;
                qs[lane] = y as f32 * plan.q_per_y;
                (x, y) = (x + i64::from(plan.m12), y + i64::from(plan.m22));
                x -= if x >= m11 { m11 } else { 0 };
            }
            let all = [lanes.float(-bundle.reach), lanes.float(bundle.reach)];
            let mut span = Span { lanes, q: lanes.floats(&qs), outer: all, inner: all };
            for disc in &bundle.discs {
                span.cut_disc(spread(lanes, disc));
            }
            for band in &bundle.bands {
                span.cut_band(spread(lanes, band));
            }
            let edges = [span.outer[0], span.outer[1], span.inner[0], span.inner[1]];
            for lane in 0..count {
                let (low, high) = (edges[0].lanes()[lane], edges[1].lanes()[lane]);
                if low >= high {
                    continue;
                }
                let (mut column, last) = (floor(low - ps[lane]) + 1, floor(high - ps[lane]));
                while column <= last {
                    if words % L::COUNT == 0 {
                        self.blocks.push(WordBlock::default());
                    }
                    let (block, slot) = (&mut self.blocks[words / L::COUNT], words % L::COUNT);
                    block.a4[0][slot] = (starts[lane][0] + i64::from(column) * m11) as f32;
                    block.a4[1][slot] = starts[lane][1] as f32;
                    (block.q[slot], block.origin[slot]) =
                        (qs[lane], ps[lane] + (column - 1) as f32);
                    for (kept, edge) in block.edges.iter_mut().zip(&edges) {
                        kept[slot] = edge.lanes()[lane];
                    }
                    (words, column) = (words + 1, column + WORD);
                }
            }
        }
    }

    #[inline(always)]
    fn load_triples(&mut self, a3s: &[[i32; 2]]) {
        self.a3s.clear();
        for run in a3s.chunks(L::COUNT) {
            let mut parts = [[0.0; MAX_LANES]; 2];
            for (lane, &[x, y]) in run.iter().enumerate() {
                (parts[0][lane], parts[1][lane]) = (x as f32, y as f32);
            }
            self.a3s.push([self.lanes.floats(&parts[0]), self.lanes.floats(&parts[1])]);
        }
    }

    /// Returns the number of sure points.
    #[inline(always)]
    fn cut_triples<const CENTRED: bool>(
        &mut self,
        plan: &Plan,
        index: u32,
        bundle: &Bundle,
        doubts: &mut Vec<Point>,
    ) -> u32 {
        let lanes = self.lanes;
        let mut sure = lanes.word(0);
        self.masks.clear();
        for (run, &a3) in self.a3s.iter().enumerate() {
            let cuts = triple_cuts::<L, CENTRED>(lanes, plan, bundle, a3);
            for lane in 0..L::COUNT.min(bundle.triples as usize - run * L::COUNT) {
                for block in &self.blocks {
                    let [inner, outer] = block.masks::<L, CENTRED>(lanes, &cuts, lane);
                    sure = sure + inner.count_ones();
                    self.masks.push(outer);
                    let doubtful = outer.without(inner);
                    if doubtful.occupied() != 0 {
                        let triple = bundle.first_triple + (run * L::COUNT + lane) as u32;
                        block.visit(plan, doubtful, |a4| {
                            doubts.push(Point { bundle: index, triple, a4 })
                        });
                    }
                }
            }
        }
        sure.lanes().iter().sum()
    }

    /// Adds each point that is left in the masks to `points`.
    pub fn collect(&self, plan: &Plan, (index, bundle): (u32, &Bundle), points: &mut Vec<Point>) {
        let by_triple = self.masks.chunks(self.blocks.len().max(1));
        self.lanes.run(
            #[inline(always)]
            || {
                for (masks, triple) in by_triple.zip(bundle.first_triple..) {
                    for (block, &mask) in self.blocks.iter().zip(masks) {
                        block.visit(plan, mask, |a4| {
                            points.push(Point { bundle: index, triple, a4 })
                        });
                    }
                }
            },
        );
    }
}

/// For |x| < 2³¹. `f32::floor` is a library call on plain x86-64.
#[inline(always)]
fn floor(x: f32) -> i32 {
    x as i32 - i32::from((x as i32) as f32 > x)
}

impl WordBlock {
    /// The sure points, and those with the doubtful ones, of the triple in `lane` of `cuts`.
    #[inline(always)]
    fn masks<L: Lanes, const CENTRED: bool>(
        &self,
        lanes: L,
        cuts: &TripleCuts<L::F>,
        lane: usize,
    ) -> [L::W; 2] {
        let mut span = Span {
            lanes,
            q: lanes.floats(&self.q),
            outer: [lanes.floats(&self.edges[0]), lanes.floats(&self.edges[1])],
            inner: [lanes.floats(&self.edges[2]), lanes.floats(&self.edges[3])],
        };
        let (origin, mut holes) = (lanes.floats(&self.origin), [lanes.word(0); 2]);
        for band in &cuts.bands[..if CENTRED { 3 } else { 4 }] {
            span.cut_band(pick(lanes, band, lane));
        }
        span.cut_ring(pick(lanes, &cuts.rings[0], lane), origin, &mut holes);
        span.cut_ring(pick(lanes, &cuts.rings[1], lane), origin, &mut holes);
        if !CENTRED {
            span.cut_ring(pick(lanes, &cuts.rings[2], lane), origin, &mut holes);
            span.cut_disc(pick(lanes, &cuts.disc, lane));
        }
        let inner = span.mask(span.inner, origin).without(holes[0]);
        [inner, span.mask(span.outer, origin).without(holes[1])]
    }

    /// Calls `found` with the a4 of each bit of `mask`.
    #[inline(always)]
    fn visit(&self, plan: &Plan, mask: impl Words, mut found: impl FnMut([i32; 2])) {
        let mut occupied = mask.occupied();
        while occupied != 0 {
            let lane = occupied.trailing_zeros() as usize;
            let mut bits = mask.lanes()[lane];
            while bits != 0 {
                let offset = bits.trailing_zeros().wrapping_mul(plan.m11);
                found([
                    (self.a4[0][lane] as i32).wrapping_add_unsigned(offset),
                    self.a4[1][lane] as i32,
                ]);
                bits &= bits - 1;
            }
            occupied &= occupied - 1;
        }
    }
}
