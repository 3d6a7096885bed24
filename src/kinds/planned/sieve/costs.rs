//! The estimated cost of sieving a plane, which decides how much time is worth spending on tighter
//! regions. No result depends on these costs.

/// The cost of testing one box of a region's tree, in nanoseconds of a host thread.
pub(super) const BOX_COST: f64 = 30.0;

/// The costs of a device's operations, in nanoseconds. They were measured on cores of about 3 GHz and
/// on an H100.
#[derive(Clone, Copy, Debug)]
pub(super) struct DeviceCosts {
    /// The three terms of a plane's cost: a fixed cost, a factor of the square root of the number of
    /// its points, and a cost for each point.
    pub plane: [f64; 3],
    /// The cost of examining one candidate a4 of a coset, for an imaginary K and for a real one.
    pub candidate: [f64; 2],
    /// The nanoseconds of a host thread that the exact tests take for each survivor. It is less for a
    /// GPU, which drops most of the survivors that are too large.
    pub survivor: f64,
    /// The number of nanoseconds of a host thread that are worth spending to save one nanosecond of
    /// the device.
    pub worth: f64,
}

impl DeviceCosts {
    pub const CPU: Self =
        Self { plane: [70.0, 1.5, 0.04], candidate: [6.5, 14.0], survivor: 400.0, worth: 1.0 };
    /// The costs for the reference engine. Its `worth` is 0, so it never computes roots to tighten a
    /// region.
    pub const REFERENCE: Self = Self { plane: [2000.0, 0.0, 20.0], worth: 0.0, ..Self::CPU };

    /// The costs of a GPU for which this many filled batches are waiting. A long queue shows that the
    /// host has time to spare, so it makes the regions tighter until it only just keeps up.
    pub fn of_gpu(waiting: usize) -> Self {
        Self {
            plane: [0.08, 0.003, 0.000_08],
            candidate: [0.007, 0.01],
            survivor: 50.0,
            worth: (1.0 + waiting as f64 / 2.0).powi(2),
        }
    }

    /// The nanoseconds of a host thread that count as one nanosecond of these costs.
    pub fn host_time(&self) -> f64 {
        self.worth.max(1.0)
    }

    /// Adds the cost of the exact tests to the cost of each point, given the share of the points that
    /// survive.
    pub fn with_survivors(mut self, share: f64) -> Self {
        self.plane[2] += share * self.survivor / self.host_time();
        self
    }

    pub fn candidate(&self, is_real: bool) -> f64 {
        self.candidate[usize::from(is_real)]
    }

    /// The cost of sieving a plane with this many points.
    #[inline(always)]
    pub fn plane(&self, points: f64) -> f64 {
        self.plane[0] + self.plane[1] * points.sqrt() + self.plane[2] * points
    }
}
