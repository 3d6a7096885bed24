//! What a plane costs, which decides how tightly it is worth bounding. No result depends on it.

/// The nanoseconds of a host thread that one box of a tree costs.
pub(super) const BOX_COST: f64 = 25.0;

/// Costs in nanoseconds of a host thread, measured on a Zen 4 core with AVX-512 and on an H100.
#[derive(Clone, Copy, Debug)]
pub(super) struct Costs {
    /// A plane of more points than this, at most 1,024, is sieved by patterns.
    pub most_small_points: f64,
    /// The cost of a small plane, and of each of its points.
    small: [f64; 2],
    /// The cost of a large plane, and its factors of the root of its points and of its points.
    large: [f64; 3],
}

impl Costs {
    pub const CPU: Self =
        Self { most_small_points: 160.0, small: [30.0, 2.2], large: [250.0, 12.0, 0.013] };
    /// A GPU's time counts four times, for the threads that feed it.
    pub const GPU: Self =
        Self { most_small_points: 1024.0, small: [40.0, 0.016], large: [55.0, 0.0, 0.0005] };
    /// The reference solves for no roots, as if its planes cost nothing.
    pub const REFERENCE: Self =
        Self { most_small_points: 1024.0, small: [0.0; 2], large: [0.0; 3] };

    /// The cost of a plane with this many points.
    pub fn plane(&self, points: f64) -> f64 {
        match points <= self.most_small_points {
            true => self.small[0] + self.small[1] * points,
            false => self.large[0] + self.large[1] * points.sqrt() + self.large[2] * points,
        }
    }
}
