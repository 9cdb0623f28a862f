//! Chooses what the registers hold where paths meet, and moves values there on each path.

use regalloc2::VReg;
use smallvec::SmallVec;

use super::liveness::{AFTER_LOOP, distance_of};
use super::slots::SPARE_SLOTS;
use super::{Assigner, File, Held, Location, REGISTERS, RegisterSet, lowest};

/// A loop that carries more values than fit leaves this many registers to work in.
const WORKING_REGISTERS: usize = 6;

#[derive(Clone, Copy)]
struct Move {
    from: Location,
    to: Location,
}

fn set_of(locations: impl Iterator<Item = Location>) -> RegisterSet {
    locations.fold(0, |set, location| match location {
        Location::Register(register) => set | 1 << register,
        Location::Slot(_) => set,
    })
}

impl Assigner<'_> {
    pub(super) fn choose_entry(&mut self, block: usize) -> File {
        let source = self.source;
        let place = &source.places[block];
        let earlier =
            place.predecessors.iter().map(|from| from.index()).filter(|&from| from < block);
        // The last of the hot ways in is the likeliest, since the others mostly skip it.
        let Some(main) = earlier.clone().max_by_key(|&from| (!source.places[from].is_cold, from))
        else {
            return File::default();
        };
        let before = self.at_exit[main];
        let register_before = |value| before.find(source.passed_as(main, block, value));
        let values = if place.is_loop_head {
            self.worth_holding_in_loop(block, |value| register_before(value).is_some())
        } else {
            let alive = self.liveness.at_entry[block].iter().map(|&(value, _)| value);
            alive.filter(|&value| register_before(value).is_some()).take(REGISTERS).collect()
        };
        let usual =
            earlier.filter(|&from| source.places[from].is_cold == source.places[main].is_cold);
        self.file = File::default();
        let mut homeless = SmallVec::<[_; REGISTERS]>::new();
        for value in values {
            let is_saved = !source.parameters(block).contains(&value)
                && usual.clone().all(|from| self.at_exit[from].is_saved(value));
            match register_before(value).filter(|&register| self.file.0[register].is_none()) {
                Some(register) => self.hold(register, value, is_saved),
                None => homeless.push((value, is_saved)),
            }
        }
        for (value, is_saved) in homeless {
            let register = lowest(self.file.free()).expect("no more values were chosen than fit");
            self.hold(register, value, is_saved);
        }
        self.file
    }

    /// What the loop carries, and then as many values from outside as can keep their registers
    /// throughout. Loading any others for each turn would be in vain.
    fn worth_holding_in_loop(&self, head: usize, is_held: impl Fn(VReg) -> bool) -> Vec<VReg> {
        let source = self.source;
        let mut alive = self.liveness.at_entry[head].clone();
        alive.sort_by_key(|&(_, distance)| distance);
        let (mut carried, mut outer): (Vec<_>, Vec<_>) =
            alive.into_iter().partition(|(value, _)| source.parameters(head).contains(value));
        let hot_blocks =
            (head..=source.places[head].loop_end).filter(|&block| !source.places[block].is_cold);
        let pressure = hot_blocks.map(|block| self.liveness.pressure[block]).max().unwrap_or(0);
        let own_pressure = pressure.saturating_sub(outer.len()).max(carried.len());
        if own_pressure > REGISTERS {
            carried.truncate(REGISTERS - WORKING_REGISTERS);
        }
        outer.retain(|&(value, distance)| distance < AFTER_LOOP || is_held(value));
        let room = REGISTERS.saturating_sub(own_pressure);
        let used = outer.iter().filter(|&&(_, distance)| distance < AFTER_LOOP).count();
        // Those that stay in memory need a register to pass through.
        outer.truncate(room.saturating_sub(usize::from(used > room)));
        carried.into_iter().chain(outer).map(|(value, _)| value).collect()
    }

    /// Puts each value where the target of the block's jump expects it.
    pub(super) fn move_to_successor(&mut self, block: usize) {
        let source = self.source;
        let target = source.places[block].successors[0].index();
        let before = self.at_exit[block];
        let after = self.at_entry[target];
        let parameters = source.parameters(target);
        let mut moves = Vec::new();
        for (register, held) in after.0.iter().enumerate() {
            if let Some(held) = held {
                let from = self.location(&before, source.passed_as(block, target, held.value));
                moves.push(Move { from, to: Location::Register(register) });
            }
        }
        let unsaved = before.0.iter().flatten().filter(|held| !held.is_saved);
        let passing =
            unsaved.map(|Held { value, .. }| value).filter(|value| !parameters.contains(value));
        for &value in passing.chain(parameters) {
            if distance_of(&self.liveness.at_entry[target], value).is_none()
                || !after.is_saved(value)
            {
                continue;
            }
            let arg = source.passed_as(block, target, value);
            let slot = self.slots.of_value(value);
            if !before.is_saved(arg) || self.slots.of_value(arg) != slot {
                moves.push(Move { from: self.location(&before, arg), to: Location::Slot(slot) });
            }
        }
        self.move_at_once(moves);
    }

    /// Orders moves so that none overwrites what another has yet to read.
    fn move_at_once(&mut self, mut moves: Vec<Move>) {
        let [for_cycles, for_borrowing] = SPARE_SLOTS.map(Location::Slot);
        let mut settled = set_of(moves.iter().filter(|it| it.from == it.to).map(|it| it.to));
        moves.retain(|it| it.from != it.to);
        while !moves.is_empty() {
            let in_use = settled | set_of(moves.iter().map(|it| it.from));
            let ready = moves.iter().position(|it| moves.iter().all(|other| other.from != it.to));
            let Move { from, to } = match ready {
                Some(index) => moves.remove(index),
                None => {
                    let blocked = moves[0].to;
                    for reader in moves.iter_mut().filter(|it| it.from == blocked) {
                        reader.from = for_cycles;
                    }
                    Move { from: blocked, to: for_cycles }
                }
            };
            settled |= set_of([to].into_iter());
            match (from, to, lowest(!in_use)) {
                (Location::Slot(_), Location::Slot(_), free) => {
                    let register = Location::Register(free.unwrap_or(0));
                    let owner = if free.is_some() { register } else { for_borrowing };
                    self.copy(register, owner);
                    self.copy(from, register);
                    self.copy(register, to);
                    self.copy(owner, register);
                }
                _ => self.copy(from, to),
            }
        }
    }
}
