//! Listing and describing OpenCL's devices.

use anyhow::{Result, anyhow, ensure};
use ocl::core::PlatformInfo;
use ocl::{Device, Platform, ffi};

use crate::device::card::{self, pci_text};
use crate::device::selector::uuid_text;
use crate::device::{Api, Card, Driver};

/// These queries belong to extensions, and come from Khronos' `cl_ext.h`.
const UUID_KHR: u32 = 0x106A;
const PCI_BUS_INFO_KHR: u32 = 0x410F;
const PCI_BUS_SLOT_DOMAIN_NV: [u32; 3] = [0x4008, 0x4009, 0x400A];
const TOPOLOGY_AMD: u32 = 0x4037;

/// The kernels need this version of OpenCL.
const OLDEST_VERSION: (u32, u32) = (1, 2);

/// Only one thread at a time lists devices. While one thread is starting PoCL, PoCL tells other
/// threads that it has no device.
static LISTING: std::sync::Mutex<()> = std::sync::Mutex::new(());

#[allow(unsafe_code, reason = "a call to the OpenCL library")]
fn platforms() -> Result<Vec<Platform>> {
    #[cfg(not(target_os = "macos"))]
    super::loader::load()?;
    // With no platform, `ocl` would sleep for ten seconds before it fails.
    let mut count = 0;
    // SAFETY: with no room for platforms, only the count is written.
    let status = unsafe { ffi::clGetPlatformIDs(0, std::ptr::null_mut(), &mut count) };
    if status != 0 || count == 0 {
        return Ok(Vec::new());
    }
    Ok(Platform::list_from_core(ocl::core::get_platform_ids()?))
}

fn platform_text(platform: Platform, key: PlatformInfo) -> String {
    platform.info(key).map(|text| text.to_string()).unwrap_or_default()
}

/// Returns a [`Driver::Platform`] for each of the loader's platforms.
pub(in crate::device) fn platform_drivers() -> Result<Vec<Driver>> {
    let _only_thread = LISTING.lock();
    let platforms = platforms()?;
    ensure!(!platforms.is_empty(), "no OpenCL driver is installed");
    let driver = |platform| Driver::Platform(platform_text(platform, PlatformInfo::Name));
    Ok(platforms.into_iter().map(driver).collect())
}

/// Lists the devices of `driver`. They get their numbers later, from the parent.
pub(super) fn devices(driver: &Driver) -> Result<Vec<(Platform, Device, Card)>> {
    let _only_thread = LISTING.lock();
    let mut platforms = platforms()?;
    match driver {
        Driver::Platform(name) => {
            platforms.retain(|&platform| platform_text(platform, PlatformInfo::Name) == *name)
        }
        Driver::Library(library) if platforms.is_empty() => check_loads(library)?,
        _ => {}
    }
    let mut found: Vec<(Platform, Device, Card)> = Vec::new();
    for (index, platform) in platforms.into_iter().enumerate() {
        let [name, version] =
            [PlatformInfo::Name, PlatformInfo::Version].map(|key| platform_text(platform, key));
        let described = card::Platform { name, version, index };
        // A platform with no device answers with an error.
        for device in Device::list_all(platform).unwrap_or_default() {
            // One broken device must not hide the others.
            let Ok(mut card) = describe(device, driver, &described) else { continue };
            let earlier =
                || found.iter().map(|entry| &entry.2).filter(|c| c.shares_platform(&card));
            let alike = earlier().filter(|other| other.is_cpu == card.is_cpu).count();
            let twins = earlier().filter(|other| other.is_twin_of(&card)).count();
            card.index_in_platform = alike;
            card.twin = twins;
            found.push((platform, device, card));
        }
    }
    Ok(found)
}

pub(in crate::device) fn cards(driver: &Driver) -> Result<Vec<Card>> {
    Ok(devices(driver)?.into_iter().map(|(_, _, card)| card).collect())
}

/// Loads a driver's library to get the error, since the loader silently skips a library that cannot
/// be loaded.
#[allow(unsafe_code, reason = "loading a driver")]
fn check_loads(library: &str) -> Result<()> {
    // SAFETY: the loader has just tried the same. The library is never unloaded.
    std::mem::forget(unsafe { libloading::Library::new(library) }?);
    Ok(())
}

/// Returns a message if a device's version, such as `OpenCL 1.1 Mesa 22.3.6`, is too old.
fn too_old(version: &str) -> Option<String> {
    let number = version.split(' ').find(|word| word.contains('.'))?;
    let (major, minor) = number.split_once('.')?;
    ((major.parse().ok()?, minor.parse().ok()?) < OLDEST_VERSION)
        .then(|| format!("its driver has OpenCL {number}, which is too old: the kernels need 1.2"))
}

fn query<T: bytemuck::Pod>(device: Device, key: u32) -> Result<T> {
    let bytes = device.info_raw(key)?;
    bytemuck::try_pod_read_unaligned(&bytes)
        .map_err(|_| anyhow!("property {key:#x} has an odd size"))
}

fn text(device: Device, key: u32) -> Result<String> {
    Ok(String::from_utf8_lossy(&device.info_raw(key)?).trim_matches(['\0', ' ']).to_owned())
}

fn describe(device: Device, source: &Driver, platform: &card::Platform) -> Result<Card> {
    let extensions = text(device, ffi::CL_DEVICE_EXTENSIONS)?;
    let uuid = extensions.contains("cl_khr_device_uuid").then(|| query(device, UUID_KHR).ok());
    let versions = [ffi::CL_DEVICE_VERSION, ffi::CL_DEVICE_OPENCL_C_VERSION];
    Ok(Card {
        api: Api::OpenCl,
        index: 0,
        index_in_platform: 0,
        source: source.clone(),
        platform: platform.clone(),
        twin: 0,
        name: text(device, ffi::CL_DEVICE_NAME)?,
        vendor: text(device, ffi::CL_DEVICE_VENDOR)?,
        vendor_id: query(device, ffi::CL_DEVICE_VENDOR_ID).ok(),
        driver: text(device, ffi::CL_DRIVER_VERSION)?,
        too_old: versions.into_iter().find_map(|key| too_old(&text(device, key).ok()?)),
        uuid: uuid.flatten().filter(|uuid| *uuid != [0; 16]).map(uuid_text),
        pci: pci_address(device, &extensions),
        is_cpu: query::<u64>(device, ffi::CL_DEVICE_TYPE)? & ffi::CL_DEVICE_TYPE_CPU != 0,
        memory: query(device, ffi::CL_DEVICE_GLOBAL_MEM_SIZE)?,
        largest_buffer: query(device, ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
        compute_units: query(device, ffi::CL_DEVICE_MAX_COMPUTE_UNITS)?,
    })
}

fn pci_address(device: Device, extensions: &str) -> Option<String> {
    if extensions.contains("cl_khr_pci_bus_info") {
        let [domain, bus, slot, function] = query(device, PCI_BUS_INFO_KHR).ok()?;
        Some(pci_text(domain, bus, slot, function))
    } else if extensions.contains("cl_nv_device_attribute_query") {
        let [bus, slot, domain] = PCI_BUS_SLOT_DOMAIN_NV.map(|key| query::<u32>(device, key).ok());
        Some(pci_text(domain.unwrap_or(0), bus?, slot? >> 3, slot? & 7))
    } else if extensions.contains("cl_amd_device_attribute_query") {
        let [.., bus, slot, function] = query::<[u8; 24]>(device, TOPOLOGY_AMD).ok()?;
        Some(pci_text(0, bus.into(), slot.into(), function.into()))
    } else {
        None
    }
}
