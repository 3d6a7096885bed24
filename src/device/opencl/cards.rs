//! Listing and describing OpenCL's devices.

use anyhow::{Result, anyhow, ensure};
use ocl::{Device, Platform, ffi};

use crate::device::card::pci_text;
use crate::device::selector::uuid_text;
use crate::device::{Api, Card};

/// Queries of extensions, from Khronos' `cl_ext.h`.
const UUID_KHR: u32 = 0x106A;
const PCI_BUS_INFO_KHR: u32 = 0x410F;
const PCI_BUS_SLOT_DOMAIN_NV: [u32; 3] = [0x4008, 0x4009, 0x400A];
const TOPOLOGY_AMD: u32 = 0x4037;

/// The devices of every platform, in order.
pub(super) fn devices() -> Result<Vec<(Platform, Device)>> {
    // While one thread starts PoCL, it tells others that it has no device.
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    #[cfg(not(target_os = "macos"))]
    super::loader::load()?;
    // With no platform, `ocl` would sleep for ten seconds before it fails.
    let mut count = 0;
    #[allow(unsafe_code, reason = "a call to the OpenCL library")]
    // SAFETY: with no room for platforms, only the count is written.
    let status = unsafe { ffi::clGetPlatformIDs(0, std::ptr::null_mut(), &mut count) };
    ensure!(status == 0 && count > 0, "no OpenCL driver is installed");
    let platforms = Platform::list_from_core(ocl::core::get_platform_ids()?);
    // A platform with no device answers with an error.
    let devices = |platform| {
        Device::list_all(platform)
            .unwrap_or_default()
            .into_iter()
            .map(move |device| (platform, device))
    };
    Ok(platforms.into_iter().flat_map(devices).collect())
}

pub(in crate::device) fn cards() -> Result<Vec<Card>> {
    let mut cards: Vec<(Platform, Card)> = Vec::new();
    for (index, (platform, device)) in devices()?.into_iter().enumerate() {
        // One broken driver must not hide the others' devices.
        let Ok(mut card) = describe(device, index) else { continue };
        let alike = |(other, known): &&(Platform, Card)| {
            *other.as_core() == *platform.as_core() && known.is_cpu == card.is_cpu
        };
        card.index_in_platform = cards.iter().filter(alike).count();
        cards.push((platform, card));
    }
    Ok(cards.into_iter().map(|(_, card)| card).collect())
}

fn query<T: bytemuck::Pod>(device: Device, key: u32) -> Result<T> {
    let bytes = device.info_raw(key)?;
    bytemuck::try_pod_read_unaligned(&bytes)
        .map_err(|_| anyhow!("property {key:#x} has an odd size"))
}

fn text(device: Device, key: u32) -> Result<String> {
    Ok(String::from_utf8_lossy(&device.info_raw(key)?).trim_matches(['\0', ' ']).to_owned())
}

pub(super) fn describe(device: Device, index: usize) -> Result<Card> {
    let extensions = text(device, ffi::CL_DEVICE_EXTENSIONS)?;
    let uuid = extensions.contains("cl_khr_device_uuid").then(|| query(device, UUID_KHR).ok());
    Ok(Card {
        api: Api::OpenCl,
        index,
        index_in_platform: 0,
        name: text(device, ffi::CL_DEVICE_NAME)?,
        vendor: text(device, ffi::CL_DEVICE_VENDOR)?,
        driver: text(device, ffi::CL_DRIVER_VERSION)?,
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
