//! The kernels against the reference, on every device that either API offers.

use super::kernels::Kernel;
use super::stream::{Buffer, Grid, Program, Stream};
use super::*;
use crate::kinds::getdecics::sieve::samples::{decics, samples};
use crate::kinds::getdecics::sieve::{Isa, screening_primes};
use crate::testing::available;

fn cards() -> Vec<Card> {
    let cards = Access::default().survey().0.concat();
    available("an OpenCL or CUDA device, such as PoCL", !cards.is_empty());
    cards
}

#[test]
fn the_kernels_agree_with_the_reference_on_random_units() {
    for card in cards() {
        let mut slot = driver::open(&card, None).unwrap().slots.remove(0);
        samples(150)
            .for_each(|sample| sample.check(&card.id(), |batch| slot.sieve(batch).unwrap()));

        let (decics, primes) = (decics(1001), screening_primes(&[2, 3, 7]));
        assert_eq!(slot.screen(&primes, &decics).unwrap(), Isa::fastest().screen(&primes, &decics));
    }
}

/// A device whose lists fill up as soon as a launch has more than three bundles.
struct Cramped<T: ?Sized> {
    bundles: u32,
    inner: Box<T>,
}

impl Program for Cramped<dyn Program> {
    fn warp(&self) -> u32 {
        self.inner.warp()
    }

    fn largest_group(&self) -> u32 {
        self.inner.largest_group()
    }

    fn stream(&self) -> anyhow::Result<Box<dyn Stream>> {
        Ok(Box::new(Cramped { bundles: 0, inner: self.inner.stream()? }))
    }
}

impl Stream for Cramped<dyn Stream> {
    fn allocate(&mut self, buffer: Buffer, bytes: usize) -> anyhow::Result<()> {
        self.inner.allocate(buffer, bytes)
    }

    fn upload(&mut self, buffer: Buffer, bytes: &[u8]) -> anyhow::Result<()> {
        self.inner.upload(buffer, bytes)
    }

    fn launch(
        &mut self,
        kernel: Kernel,
        grid: Grid,
        buffers: &[Buffer],
        numbers: &[u32],
    ) -> anyhow::Result<()> {
        let mut numbers = numbers.to_vec();
        if let [first, end, _, capacity] = &mut numbers[..] {
            self.bundles = *end - *first;
            *capacity = if self.bundles > 3 { 0 } else { *capacity };
        } else if matches!(kernel, Kernel::ConfirmPoints) && self.bundles > 3 {
            numbers[0] = 0;
        }
        self.inner.launch(kernel, grid, buffers, &numbers)
    }

    fn download(&mut self, buffer: Buffer, bytes: &mut [u8]) -> anyhow::Result<()> {
        self.inner.download(buffer, bytes)?;
        if matches!(buffer, Buffer::Lengths)
            && self.bundles > 3
            && bytes.iter().any(|&byte| byte != 0)
        {
            bytes[..4].fill(u8::MAX);
        }
        Ok(())
    }
}

#[test]
fn a_full_list_runs_its_batch_again_in_parts() {
    for card in cards() {
        let cramped = Cramped { bundles: 0, inner: driver::build(&card, None).unwrap() };
        let (mut slot, mut split) = (launcher::open(&card, &cramped).unwrap().slots.remove(0), 0);
        for sample in samples(40) {
            sample.check(&card.id(), |batch| {
                split += usize::from(batch.bundles.len() > 3);
                slot.sieve(batch).unwrap()
            });
        }
        assert!(split > 10);
    }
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
        kernels::cached(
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
