//! The user's limits, applied to what the sensors and the clock say.

use std::collections::BTreeSet;

use jiff::civil::Time;

use super::sensors::Readings;
use crate::config::settings::Limits;

/// How far below the ceiling a device must cool before it works again, in degrees.
const HYSTERESIS: f64 = 5.0;

#[derive(Debug)]
pub(super) struct Throttle {
    pub limits: Limits,
    readings: Readings,
    hot: BTreeSet<String>,
}

impl Throttle {
    pub fn new(limits: Limits) -> Self {
        Self { limits, readings: Readings::default(), hot: BTreeSet::new() }
    }

    /// Takes new readings. Returns the devices that must now rest (`true`) or may work again.
    pub fn update(&mut self, readings: Readings) -> Vec<(String, bool)> {
        self.readings = readings;
        let Some(ceiling) = self.limits.max_temperature.map(f64::from) else { return Vec::new() };
        let change = |(device, degrees): (&String, &Option<f64>)| {
            let changed = match (*degrees)? {
                degrees if degrees >= ceiling => self.hot.insert(device.clone()),
                degrees if degrees <= ceiling - HYSTERESIS => self.hot.remove(device),
                _ => false,
            };
            changed.then(|| (device.clone(), self.hot.contains(device)))
        };
        self.readings.temperatures.iter().filter_map(change).collect()
    }

    /// Why nothing may be computed at this time of day.
    pub fn reason_to_wait(&self, time: impl FnOnce() -> Time) -> Option<String> {
        if self.readings.on_battery {
            return Some("the machine is on battery power, which --on-battery would allow".into());
        }
        let hours = self.limits.hours.as_ref().filter(|hours| !hours.allow(time()))?;
        Some(format!("work is allowed only during {hours}"))
    }

    pub fn temperature(&self, device: &str) -> Option<f64> {
        self.readings.temperatures.get(device).copied().flatten()
    }

    /// The devices whose ceiling cannot be kept, for want of a sensor.
    pub fn unwatched(&self) -> impl Iterator<Item = &str> {
        let temperatures = self.readings.temperatures.iter();
        temperatures.filter(|(_, degrees)| degrees.is_none()).map(|(device, _)| device.as_str())
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::time;

    use super::*;

    #[test]
    fn a_hot_device_rests_until_it_has_cooled_by_five_degrees() {
        let mut throttle = Throttle::new(Limits { max_temperature: Some(80), ..Limits::NONE });
        for (degrees, change) in [
            (Some(79.0), None),
            (Some(80.0), Some(true)),
            (Some(85.0), None),
            (Some(76.0), None),
            (None, None),
            (Some(75.0), Some(false)),
            (Some(79.0), None),
        ] {
            let temperatures = [("cuda:0".into(), degrees)].into();
            let changes = throttle.update(Readings { on_battery: false, temperatures });
            assert_eq!(changes, Vec::from_iter(change.map(|hot| ("cuda:0".into(), hot))));
            assert_eq!(throttle.unwatched().count(), usize::from(degrees.is_none()));
        }
    }

    #[test]
    fn the_battery_and_the_hours_each_stop_the_work() {
        let mut throttle = Throttle::new(Limits { hours: "9-17".parse().ok(), ..Limits::NONE });
        let (noon, night) = (|| time(12, 0, 0, 0), || time(3, 0, 0, 0));
        assert_eq!(throttle.reason_to_wait(noon), None);
        assert!(throttle.reason_to_wait(night).unwrap().contains("09:00-17:00"));
        throttle.update(Readings { on_battery: true, ..Readings::default() });
        assert!(throttle.reason_to_wait(noon).unwrap().contains("battery"));
    }
}
