//! The flagged polynomials of a result, which are nearly all of a ledger, in few bytes.
//!
//! Each number is stored as its difference from the same number of the witness before, zigzag
//! coded, in groups of seven bits with the lowest first. Neighbours in the search share most of
//! their coefficients, so most differences take one byte.

use crate::kinds::getdecics::result::report::FlaggedQuintic as Witness;

const MORE: u8 = 0x80;

pub(in crate::coordinator) fn pack(witnesses: &[Witness]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(16 * witnesses.len());
    let mut before = &Witness::default();
    for witness in witnesses {
        for (number, earlier) in witness.iter().zip(before) {
            let step = number.wrapping_sub(*earlier);
            let mut code = ((step << 1) ^ (step >> 31)).cast_unsigned();
            while code >= MORE.into() {
                bytes.push(code as u8 | MORE);
                code >>= 7;
            }
            bytes.push(code as u8);
        }
        before = witness;
    }
    bytes
}

/// Damaged bytes give wrong witnesses, which the result's checksum then shows.
pub(in crate::coordinator) fn unpack(bytes: &[u8]) -> Vec<Witness> {
    let (mut witnesses, mut witness) = (Vec::new(), Witness::default());
    let columns = (0..witness.len()).cycle();
    for (groups, column) in bytes.split_inclusive(|&byte| byte < MORE).zip(columns) {
        let code = groups.iter().rfold(0u32, |code, group| code << 7 | u32::from(group & !MORE));
        let step = (code >> 1).cast_signed() ^ -(code & 1).cast_signed();
        witness[column] = witness[column].wrapping_add(step);
        if column + 1 == witness.len() {
            witnesses.push(witness);
        }
    }
    witnesses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let first = [0, 1, -1, 63, -64, 64, 300, 0, 0, 0, 1];
        let bytes =
            [0, 2, 1, 126, 127, 128, 1, 216, 4, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        assert_eq!(pack(&[first, first]), bytes);
    }

    #[test]
    fn numbers_of_every_size_come_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut witnesses = vec![[i32::MAX; 11], [i32::MIN; 11], [0; 11], [i32::MIN; 11]];
        let mut number = |_| random.i32(..) >> random.u32(..32);
        witnesses.extend((0..1000).map(|_| std::array::from_fn(&mut number)));
        assert_eq!(unpack(&pack(&witnesses)), witnesses);
    }
}
