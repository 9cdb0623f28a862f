//! The live buffers, against which device addresses are checked.

use std::collections::BTreeMap;

use cranepipe_host::sync::{PerProcess, RwLock};

/// No buffer is longer, which bounds the search among buffers that overlap.
const LONGEST_BUFFER: u64 = 1 << 32;

/// How many buffers have each start and end.
static RANGES: PerProcess<RwLock<BTreeMap<(u64, u64), usize>>> = PerProcess::new(RwLock::default);

/// Makes a buffer's addresses valid for as long as this lives.
#[derive(Debug)]
pub struct AddressRange((u64, u64));

impl AddressRange {
    pub fn new(address: u64, size: u64) -> Self {
        let range = (address, address + size);
        *RANGES.write().entry(range).or_default() += 1;
        Self(range)
    }
}

impl Drop for AddressRange {
    fn drop(&mut self) {
        let mut ranges = RANGES.write();
        if let Some(count @ 2..) = ranges.remove(&self.0) {
            ranges.insert(self.0, count - 1);
        }
    }
}

cranepipe_abi::shader_abi! {
    /// Called by generated code. For a buffer that holds `bytes` at `address`, gives its bytes before the
    /// address in the high word and its bytes from the address on in the low word; zero if there is none.
    pub(crate) fn room_around(address: u64, bytes: u64) -> u64 {
        let ranges = RANGES.read();
        let mut nearby =
            ranges.range((address.saturating_sub(LONGEST_BUFFER), 0)..=(address, u64::MAX));
        let holder = nearby.rfind(|&(&(_, end), _)| end.saturating_sub(address) >= bytes);
        let Some((&(start, end), _)) = holder else { return 0 };
        ((address - start) << 32) | (end - address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_valid_while_any_buffer_holds_it() {
        let outer = AddressRange::new(1000, 100);
        let inner = AddressRange::new(1010, 10);
        assert_eq!(room_around(1050, 4), (50 << 32) | 50);
        assert_eq!(room_around(1098, 4), 0);
        drop(outer);
        assert_eq!(room_around(1050, 4), 0);
        assert_eq!(room_around(1012, 4), (2 << 32) | 8);
        drop(inner);
        assert_eq!(room_around(1012, 4), 0);
    }
}
