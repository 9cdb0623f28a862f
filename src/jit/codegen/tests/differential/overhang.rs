//! A load from a program's buffer touches no page after it, however near its end the elements are.

use cranepipe_codegen::Target;
use cranepipe_ir::{Builder, Function, Int, Memory, Sharing, Typed};

use crate::execute::Case;
use crate::widths::widths;

const LANES: u32 = 16;
const PAGE: u32 = 4096;

#[derive(Clone, Copy, Debug)]
struct Loads {
    bytes: u32,
    count: u32,
    stride: u32,
    is_checked: bool,
    /// The lane builder sees a pattern only in runs of this many lanes.
    run: u32,
}

impl Loads {
    /// The last lane's last element ends the page.
    fn first_offset(self) -> u32 {
        PAGE - (LANES - 1) * self.stride - self.count * self.bytes
    }

    /// Stores the sum of each lane's elements.
    fn function(self) -> Function {
        let builder = Builder::new("overhang");
        let zero = builder.parameter(3).resize(cranepipe_ir::Type::I32);
        // The size of a program's buffer is never a constant.
        let input = match self.is_checked {
            true => Memory::checked(builder.parameter(0), zero + PAGE, Sharing::Constant),
            false => Memory::active_lanes(builder.parameter(0), Sharing::Shared),
        };
        let lane = builder.lane_index();
        let record = match self.run {
            LANES => lane,
            run => lane % run + (lane / run).max(zero) * run,
        };
        let start = record * self.stride + self.first_offset();
        let element = |index: u32| input.load_narrow(start + index * self.bytes, self.bytes);
        let sum =
            (0..self.count).map(element).fold(builder.u32(0), |sum, term: Int<'_>| sum + term);
        Memory::checked(builder.parameter(1), builder.u32(4 * LANES), Sharing::Shared)
            .store(lane * 4, &[sum.value()]);
        builder.finish()
    }

    fn expected(self, page: &[u8]) -> Vec<u8> {
        let element = |offset: u32| {
            let bytes = &page[offset as usize..][..self.bytes as usize];
            bytes.iter().rfold(0u32, |value, &byte| value << 8 | u32::from(byte))
        };
        let sum = |lane: u32| {
            let start = self.first_offset() + lane * self.stride;
            (0..self.count)
                .map(|index| element(start + index * self.bytes))
                .fold(0, u32::wrapping_add)
        };
        (0..LANES).flat_map(|lane| sum(lane).to_le_bytes()).collect()
    }
}

/// The last bytes before an address that cannot be read.
fn guarded_page() -> &'static mut [u8] {
    let size = cranepipe_host::page_size();
    let pages = Box::leak(Box::new(region::alloc(2 * size, region::Protection::NONE).unwrap()));
    let start = pages.as_mut_ptr::<u8>();
    // SAFETY: the mapping is new and is never unmapped, and the slice lies in its readable half.
    unsafe {
        region::protect(start, size, region::Protection::READ_WRITE).unwrap();
        std::slice::from_raw_parts_mut(start.add(size - PAGE as usize), PAGE as usize)
    }
}

#[test]
fn loads_stop_at_the_end_of_the_last_page() {
    let page = guarded_page();
    for (offset, byte) in page.iter_mut().enumerate() {
        *byte = (offset % 251) as u8;
    }
    for (bytes, count) in [(1, 1), (1, 3), (2, 1), (2, 3), (4, 1), (4, 2), (4, 3)] {
        for stride in [count * bytes, 16, 64] {
            for (is_checked, run) in
                [1, 4, 8, LANES].into_iter().flat_map(|run| [(true, run), (false, run)])
            {
                let loads = Loads { bytes, count, stride, is_checked, run };
                let case = Case {
                    function: loads.function(),
                    routine: None,
                    lanes: LANES,
                    input: page.to_vec(),
                    output: vec![0; 4 * LANES as usize],
                    number: 0,
                };
                for width in widths() {
                    let found = case.call_on(Target { width, lanes: LANES }, page).unwrap();
                    assert_eq!(found, loads.expected(page), "{loads:?} at {width:?}");
                }
            }
        }
    }
}
