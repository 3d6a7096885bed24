//! What a plane costs, which decides how tightly it is worth bounding. No result depends on it.

/// The nanoseconds of a host thread that one box of a tree costs.
pub(super) const BOX_COST: f64 = 30.0;

/// The nanoseconds of a host thread that the exact tests of a survivor cost.
pub(super) const SURVIVOR_COST: f64 = 300.0;

/// The costs of a device in nanoseconds, measured on cores of about 3 GHz and on an H100.
#[derive(Clone, Copy, Debug)]
pub(super) struct Costs {
    /// The cost of a plane, and what the square root of its points and each of its points add.
    pub plane: [f64; 3],
    /// The cost of looking at one a4 of a coset.
    pub candidate: f64,
    /// How many nanoseconds of a host thread are worth spending to spare the device one.
    pub worth: f64,
}

impl Costs {
    pub const CPU: Self = Self { plane: [200.0, 1.5, 0.04], candidate: 8.0, worth: 1.0 };
    pub const GPU: Self = Self { plane: [0.08, 0.003, 0.000_08], candidate: 0.005, worth: 2.0 };
    /// The reference solves for no roots, as if its planes were worth nothing.
    pub const REFERENCE: Self = Self { plane: [2000.0, 0.0, 20.0], candidate: 4.0, worth: 0.0 };

    /// These costs with those of the exact tests, when this share of the points survives.
    pub fn with_survivors(mut self, share: f64) -> Self {
        self.plane[2] += share * SURVIVOR_COST;
        self
    }

    /// The cost of sieving a plane with this many points.
    #[inline(always)]
    pub fn plane(&self, points: f64) -> f64 {
        self.plane[0] + self.plane[1] * points.sqrt() + self.plane[2] * points
    }
}
