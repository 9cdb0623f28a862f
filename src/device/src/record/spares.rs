//! Keeps the memory of long command lists for the next long recording.
//!
//! Many programs make and free a command buffer for each frame. The allocator would hand its pages back
//! to the system each time, and faulting them in again costs more than the recording does.

use cranepipe_host::sync::Mutex;
use cranepipe_queue::CommandList;

/// Lists of up to this many commands are cheap to grow.
const SHORT_LIST: usize = 256;
/// A finished list may keep room for this many times its commands.
const MAX_WASTE_FACTOR: usize = 4;
const MAX_SPARE_BYTES: usize = 16 << 20;

/// One device's empty lists.
#[derive(Default)]
pub struct SpareLists(Mutex<Vec<CommandList>>);

impl SpareLists {
    /// Gives the memory back to the allocator.
    pub fn trim(&self) {
        self.0.lock().clear();
    }

    pub(super) fn give(&self, mut list: CommandList) {
        if list.commands.capacity() > SHORT_LIST {
            list.clear();
            let mut spares = self.0.lock();
            let bytes: usize = spares.iter().chain([&list]).map(CommandList::reserved_bytes).sum();
            if bytes <= MAX_SPARE_BYTES {
                spares.push(list);
            }
        }
    }

    /// Moves a list that is about to stop being short into a spare one.
    pub(super) fn make_room(&self, list: &mut CommandList) {
        if list.commands.len() == SHORT_LIST && list.commands.capacity() == SHORT_LIST {
            let spare = self.0.lock().pop();
            if let Some(spare) = spare {
                list.move_into(spare);
            }
        }
    }

    /// Takes back the memory of a list that uses little of it, since the list may live long.
    pub(super) fn reclaim(&self, list: &mut CommandList) {
        if list.commands.capacity() > SHORT_LIST.max(MAX_WASTE_FACTOR * list.commands.len()) {
            self.give(list.move_into(CommandList::default()));
        }
    }
}

#[cfg(test)]
mod tests {
    use cranepipe_queue::Command;

    use super::*;

    fn record(spares: &SpareLists, commands: usize) -> CommandList {
        let mut list = CommandList::default();
        for number in 0..commands {
            list.push_constants.push(number as u8);
            spares.make_room(&mut list);
            list.commands.push(Command::Barrier);
        }
        spares.reclaim(&mut list);
        assert_eq!(list.commands.len(), commands);
        assert!(list.push_constants.iter().copied().eq((0..commands).map(|number| number as u8)));
        list
    }

    fn spare_bytes(spares: &SpareLists) -> usize {
        spares.0.lock().iter().map(CommandList::reserved_bytes).sum()
    }

    #[test]
    fn only_a_recording_that_needs_a_spare_keeps_it() {
        let spares = SpareLists::default();
        spares.give(record(&spares, 5000));
        let bytes = spare_bytes(&spares);
        for commands in [10, 300] {
            assert!(record(&spares, commands).reserved_bytes() < bytes / 8);
            assert_eq!(spare_bytes(&spares), bytes);
        }
        assert_eq!(record(&spares, 3000).reserved_bytes(), bytes);
        assert_eq!(spare_bytes(&spares), 0);
    }

    #[test]
    fn the_spare_memory_is_bounded() {
        let spares = SpareLists::default();
        let lists: Vec<_> = (0..8).map(|_| record(&spares, 50_000)).collect();
        for list in lists {
            spares.give(list);
        }
        assert!((1..=MAX_SPARE_BYTES).contains(&spare_bytes(&spares)));
        spares.trim();
        assert_eq!(spare_bytes(&spares), 0);
    }
}
