//! What a plane costs, which decides how tightly it is worth bounding. No result depends on it.

/// The nanoseconds of a host thread that one box of a tree costs.
pub(super) const BOX_COST: f64 = 30.0;

/// Costs in nanoseconds, measured on cores of about 3 GHz and on an H100.
///
/// A GPU's nanosecond counts like a host thread's. Two threads then keep an H100 nearly busy, while
/// the tightest regions would save the card only a fifth of its time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Costs {
    /// A plane of more points than this, at most 1,024, is large.
    pub most_small_points: f64,
    /// Planes with more true points than this are worth tighter regions than the table's.
    pub most_tabled_points: f64,
    /// What the host spends on a plane apart from its region.
    listing: f64,
    /// The cost of a plane without patterns of its own, and of each of its points.
    direct: [f64; 2],
    /// The cost of a plane with patterns, and its factors of the root of its points and of its points.
    patterned: [f64; 3],
    /// Whether a plane without patterns meets the screen.
    pub has_screen: bool,
}

impl Costs {
    pub const CPU: Self = Self {
        most_small_points: 160.0,
        most_tabled_points: 1500.0,
        listing: 40.0,
        direct: [25.0, 2.6],
        patterned: [280.0, 14.0, 0.018],
        has_screen: false,
    };
    pub const CPU_WITH_SCREEN: Self =
        Self { most_small_points: 1024.0, direct: [90.0, 0.15], has_screen: true, ..Self::CPU };
    pub const GPU: Self = Self {
        most_small_points: 1024.0,
        most_tabled_points: 10_000.0,
        direct: [1.0, 0.004],
        patterned: [40.0, 0.0, 0.0001],
        ..Self::CPU
    };
    /// The reference solves for no roots, as if its planes cost nothing.
    pub const REFERENCE: Self = Self {
        most_tabled_points: 0.0,
        listing: 0.0,
        direct: [0.0; 2],
        patterned: [0.0; 3],
        ..Self::GPU
    };

    fn direct(&self, points: f64) -> f64 {
        self.direct[0] + self.direct[1] * points
    }

    fn patterned(&self, points: f64) -> f64 {
        self.patterned[0] + self.patterned[1] * points.sqrt() + self.patterned[2] * points
    }

    /// The cost of sieving a plane with this many points.
    #[inline(always)]
    pub fn plane(&self, points: f64) -> f64 {
        if points <= self.most_small_points || self.prefers_screen(points) {
            self.direct(points)
        } else {
            self.patterned(points)
        }
    }

    /// The cost of listing and sieving it.
    pub fn listed_plane(&self, points: f64) -> f64 {
        self.listing + self.plane(points)
    }

    /// Whether a large plane with this many points is better off with the screen than with patterns.
    pub fn prefers_screen(&self, points: f64) -> bool {
        self.has_screen && self.direct(points) < self.patterned(points)
    }
}
