//! Searches units at the limits of what is valid, and compares them with answers from outside this
//! program.

use std::path::Path;

use crate::process::{decisieve, stdout_of};
use crate::testing::{known_result, repository, units_in};

/// Searches a folder of units with each of the host's devices. `check` gets each unit, its result
/// and the device.
fn check_results(folder: &Path, check: impl Fn(&Path, String, &str)) {
    for device in ["cpu", "cpu:portable", "reference"] {
        let out = tempfile::tempdir().unwrap();
        stdout_of(
            decisieve().args(["run", "--device", device, "--out"]).args([out.path(), folder]),
        );
        for unit in units_in(folder) {
            check(&unit, known_result(&out.path().join(unit.file_name().unwrap())), device);
        }
    }
}

/// The units are random, and their classes are written far from the origin. The known results come
/// from GetDecics, rebuilt to allow eight primes in place of three.
#[test]
fn odd_units_give_the_results_of_getdecics() {
    let folder = repository("tests/suite/exact/units");
    assert!(units_in(&folder).len() > 10);
    check_results(&folder, |unit, result, device| {
        assert_eq!(result, known_result(unit), "{unit:?} on {device}");
    });
}

/// The roots of x⁵ + α⁵ lie exactly on Martinet's bound when C = 5·T2(α). If α is rational, Tr s5
/// lies exactly on Pohst's bound too. The modulus is so large that the classes hold no other
/// polynomial. Each case is run with a B just below the bound, which must inspect nothing, and with
/// the exact B, which must inspect one polynomial.
#[test]
fn a_polynomial_exactly_on_the_bounds_is_inspected() {
    // Each case gives K, S, an inert prime, d, T2(α) and the components of α⁵.
    let cases = [
        ("x^2 + 1", "[2]", 3, 4u128, 8u128, "32, 0"),
        ("x^2 + 1", "[2]", 3, 4, 392, "537824, 0"),
        ("x^2 + 1", "[2]", 3, 4, 100, "13412, 11516"),
        ("x^2 + x + 1", "[3]", 2, 3, 18, "0, 243"),
        ("x^2 - 2", "[2]", 3, 8, 32, "-1024, 0"),
        ("x^2 - 2", "[2]", 3, 8, 96, "41984, 29696"),
        ("x^2 - x - 1", "[5]", 2, 5, 188, "133792, 216480"),
    ];
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for (number, (field, primes, p, d, t2, a5)) in cases.into_iter().enumerate() {
        let modulus = format!("Mat([[{p}, [{p}, 0]~, 1, 2, 1], {}])", i32::MAX.ilog(p));
        let vector = format!("[[0, 0]~, [0, 0]~, [0, 0]~, [0, 0]~, [{a5}]~]");
        let exact = 25 * (5 * t2 / 2).pow(8) / d.pow(4);
        for (folder, target) in folders.iter().zip([exact - exact.div_ceil(1 << 36), exact]) {
            let text = format!("{field}\n{primes}\n[{modulus}, {target}, {vector}]\n");
            std::fs::write(folder.path().join(format!("{number}.dat")), text).unwrap();
        }
    }
    for (count, folder) in folders.iter().enumerate() {
        check_results(folder.path(), |unit, result, device| {
            assert!(
                result.contains(&format!("Inspected {count} ")),
                "{unit:?} on {device}: {result}"
            );
        });
    }
}
