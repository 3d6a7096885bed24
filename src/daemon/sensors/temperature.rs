//! The temperature of a device, from Linux's `hwmon` or from NVIDIA's library.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;

use crate::DeviceStatus;
use crate::device::DeviceId;

/// The names of Linux's drivers for the sensors of CPUs.
const CPU_SENSORS: [&str; 5] = ["coretemp", "k10temp", "zenpower", "cpu_thermal", "soc_thermal"];

/// Gives degrees Celsius, if a sensor answers.
pub(super) fn read(device: &DeviceStatus) -> Option<f64> {
    let sys = Path::new("/sys");
    match (device.device_id?, &device.pci) {
        (DeviceId::Cpu(_) | DeviceId::Reference, _) => cpu_temperature(sys),
        (_, Some(pci)) => card_temperature(sys, pci).or_else(|| nvml_temperature(device)),
        (_, None) => device.uuid.as_ref().and_then(|_| nvml_temperature(device)),
    }
}

fn nvml_temperature(device: &DeviceStatus) -> Option<f64> {
    // Only a success is kept, since the driver may be loaded later.
    static NVML: OnceLock<Nvml> = OnceLock::new();
    let nvml = NVML.get().or_else(|| Nvml::init().ok().map(|nvml| NVML.get_or_init(|| nvml)))?;
    let card = match &device.pci {
        Some(pci) => nvml.device_by_pci_bus_id(pci.as_str()),
        None => {
            nvml.device_by_uuid(format!("GPU-{}", device.uuid.as_ref()?.trim_start_matches("GPU-")))
        }
    };
    card.and_then(|card| card.temperature(TemperatureSensor::Gpu)).ok().map(f64::from)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn degrees(input: PathBuf) -> Option<f64> {
    let thousandths: i32 = std::fs::read_to_string(input).ok()?.trim().parse().ok()?;
    Some(f64::from(thousandths) / 1000.0)
}

/// The temperature of a card's chip, which is its first sensor and the one that other tools show.
/// Intel's xe driver numbers its sensors from 2.
fn card_temperature(sys: &Path, pci: &str) -> Option<f64> {
    let monitors = sys.join("bus/pci/devices").join(pci.to_lowercase()).join("hwmon");
    let first = |monitor: PathBuf| {
        ["temp1_input", "temp2_input"].into_iter().find_map(|file| degrees(monitor.join(file)))
    };
    entries(&monitors).find_map(first)
}

/// The hottest sensor of any CPU.
fn cpu_temperature(sys: &Path) -> Option<f64> {
    let is_cpu = |monitor: &PathBuf| {
        let name = std::fs::read_to_string(monitor.join("name"));
        name.is_ok_and(|name| CPU_SENSORS.contains(&name.trim()))
    };
    let is_temperature = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("temp") && name.ends_with("_input")
    };
    let files = entries(&sys.join("class/hwmon")).filter(is_cpu).flat_map(|path| entries(&path));
    files.filter(is_temperature).filter_map(degrees).reduce(f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_device_is_read_from_its_own_monitor() {
        let sys = tempfile::tempdir().unwrap();
        assert_eq!(cpu_temperature(sys.path()), None);
        for (file, text) in [
            ("class/hwmon/hwmon0/name", "nvme\n"),
            ("class/hwmon/hwmon0/temp1_input", "90000\n"),
            ("class/hwmon/hwmon1/name", "coretemp\n"),
            ("class/hwmon/hwmon1/temp1_input", "61000\n"),
            ("class/hwmon/hwmon1/temp2_input", "64500\n"),
            ("class/hwmon/hwmon1/temp2_crit", "100000\n"),
            ("bus/pci/devices/0000:0a:00.0/hwmon/hwmon4/temp1_input", "72000\n"),
            ("bus/pci/devices/0000:0a:00.0/hwmon/hwmon4/temp2_input", "88000\n"),
            ("bus/pci/devices/0000:0c:00.0/hwmon/hwmon5/temp2_input", "51000\n"),
        ] {
            let path = sys.path().join(file.replace(':', if cfg!(windows) { "_" } else { ":" }));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(cpu_temperature(sys.path()), Some(64.5));
        assert_eq!(card_temperature(sys.path(), "0000:0A:00.0"), cfg!(unix).then_some(72.0));
        assert_eq!(card_temperature(sys.path(), "0000:0b:00.0"), None);
        assert_eq!(card_temperature(sys.path(), "0000:0c:00.0"), cfg!(unix).then_some(51.0));
    }
}
