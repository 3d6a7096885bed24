//! Tests of cards and of the kernel cache, and the devices that other tests use.

use super::*;
use crate::testing::available;

/// Every device that either API offers. With none, the test says that it skipped.
pub(crate) fn usable_cards() -> Vec<Card> {
    let cards = Access::default().survey().0.concat();
    available("an OpenCL or CUDA device, such as PoCL", !cards.is_empty());
    cards
}

/// A bare stream of `program` on `card`.
pub(crate) fn stream(card: &Card, program: &'static GpuProgram) -> (Box<dyn Stream>, Shape) {
    let (module, shape) = local::OpenCard::new(card, None).unwrap().module(program).unwrap();
    (module.stream().unwrap(), shape)
}

fn card(api: Api, index: usize, uuid: Option<&str>, pci: Option<&str>) -> Card {
    Card {
        api,
        index,
        index_in_platform: index,
        name: "a card".into(),
        vendor: "NVIDIA".into(),
        driver: "1".into(),
        uuid: uuid.map(Into::into),
        pci: pci.map(Into::into),
        is_cpu: false,
        memory: 2 << 30,
        largest_buffer: 512 << 20,
        compute_units: 1,
    }
}

pub(crate) fn any_card() -> Card {
    card(Api::Cuda, 0, None, None)
}

#[test]
fn two_apis_show_one_card_if_its_uuid_or_its_address_is_the_same() {
    let cuda = card(Api::Cuda, 0, Some("a"), Some("0000:01:00.0"));
    assert!(cuda.is_same_as(&card(Api::OpenCl, 1, Some("a"), None)));
    assert!(cuda.is_same_as(&card(Api::OpenCl, 1, None, Some("0000:01:00.0"))));
    assert!(!cuda.is_same_as(&card(Api::OpenCl, 0, Some("b"), Some("0000:02:00.0"))));
    assert!(!any_card().is_same_as(&card(Api::OpenCl, 0, None, None)));
}

#[test]
fn a_kernel_is_built_again_for_another_source_device_or_driver_or_a_damaged_file() {
    let folder = tempfile::tempdir().unwrap();
    let is_built = |card: &Card, source| {
        kernel_cache::cached(
            Some(folder.path()),
            card,
            source,
            |_| Ok(false),
            || Ok((true, vec![1, 2, 3])),
        )
        .unwrap()
    };
    assert!(is_built(&any_card(), "source") && !is_built(&any_card(), "source"));
    let file = std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let stored = std::fs::read(&file).unwrap();
    std::fs::write(&file, &stored[..stored.len() - 1]).unwrap();
    assert!(is_built(&any_card(), "source"));
    assert!(is_built(&any_card(), "another source"));
    assert!(is_built(&Card { driver: "2".into(), ..any_card() }, "source"));
    assert!(is_built(&Card { name: "another card".into(), ..any_card() }, "source"));
}
