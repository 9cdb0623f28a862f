//! Values too large to take apart into scalars. Each is kept in a private array, and moved by loops.
//!
//! A load of one copies it, since its source may change before it is used. Usually the source has not
//! changed, and then uses read that instead. The copy is never read, so the passes remove it.

use cranepipe_ir::{Bool, Sharing, Typed, Values};

use crate::copy::Source;
use crate::error::{Outcome, Problem, require};
use crate::limits;
use crate::pointer::{Place, Pointer};
use crate::translator::{Object, Translator};
use crate::types::TypeId;

/// Each insertion copies the whole value, so a longer chain of them works on scalars instead.
const MOST_INSERTIONS: u32 = 4;

#[derive(Clone, Copy)]
pub struct Bulk {
    pub ty: TypeId,
    /// Its position in [`Bulks::homes`].
    home: usize,
}

/// Where a large value can be read.
#[derive(Clone, Copy)]
struct Home {
    copy: Pointer,
    /// What it was loaded from, and when.
    original: Option<(Pointer, Time)>,
    insertions: u32,
}

/// Orders loads, writes and the starts of loops as they are translated.
pub type Time = usize;

#[derive(Default)]
pub struct Bulks {
    homes: Vec<Home>,
    now: Time,
    /// A loop may write, after a use, what that use reads in its next iteration. So no original from
    /// before the latest loop is trusted.
    loop_began_at: Time,
    /// When a buffer or workgroup memory was last written, or others' writes were made visible.
    memory_changed_at: Time,
    /// The total size of the copies.
    words: usize,
}

impl Bulks {
    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    pub fn note_loop(&mut self) {
        self.loop_began_at = self.tick();
    }

    pub fn note_memory_change(&mut self) {
        self.memory_changed_at = self.tick();
    }

    fn add(&mut self, ty: TypeId, home: Home) -> Object {
        self.homes.push(home);
        Object::Bulk(Bulk { ty, home: self.homes.len() - 1 })
    }
}

/// Whether writing an object may change part of another of its type. In a variable that the driver
/// lays out, two such objects are either the same or apart. Buffers can overlap in any way.
fn may_overlap(target: Pointer, source: Pointer) -> bool {
    let (Place::Memory(target), Place::Memory(source)) = (target.place, source.place) else {
        return false;
    };
    source.sharing() == target.changing().sharing() && !source.is_packed()
}

impl<'a> Translator<'a> {
    /// A new array for one value. It must be written before it is read.
    pub fn temporary(&mut self, ty: TypeId) -> Outcome<Pointer> {
        let info = self.types[ty];
        limits::VALUE_SCALARS.check(info.scalars as usize)?;
        self.bulks.words += info.words as usize;
        limits::LARGE_VALUE_BYTES.check(self.bulks.words * 4)?;
        // No instruction names this pointer, so its own type is never looked at.
        Ok(Pointer { ty, pointee: ty, place: Place::Local(self.declare_temporary(ty)) })
    }

    /// A temporary that reads as zeros until it is written.
    pub fn cleared_temporary(&mut self, ty: TypeId) -> Outcome<Pointer> {
        let temporary = self.temporary(ty)?;
        if let Place::Local(place) = temporary.place {
            self.clear_arrays(place.local);
        }
        Ok(temporary)
    }

    /// The value that `pointer` points to now, with type `ty`.
    pub fn load_object(
        &mut self,
        pointer: Pointer,
        ty: TypeId,
        synchronising: bool,
    ) -> Outcome<Object> {
        let mut original = Pointer { place: self.open_buffer(pointer), ..pointer };
        if !self.is_copied_by_loops(original) {
            let values = self.load(pointer, synchronising)?;
            return self.new_data(ty, &values).map(Object::Data);
        }
        let copy = self.temporary(ty)?;
        let loaded_at = self.bulks.tick();
        if synchronising {
            original.place = original.place.changing();
            self.keep_order();
        }
        self.copy(copy, Source::Place(original))?;
        if synchronising {
            self.keep_order();
            self.bulks.note_memory_change();
        }
        Ok(self.bulks.add(ty, Home { copy, original: Some((original, loaded_at)), insertions: 0 }))
    }

    /// The value's original if that certainly still holds it, and otherwise its copy.
    fn readable(&self, bulk: Bulk) -> Pointer {
        let Home { copy, original, .. } = self.bulks.homes[bulk.home];
        let Some((original, loaded_at)) = original else {
            return copy;
        };
        let changed_at = match original.place {
            Place::Memory(place) if place.sharing() == Sharing::Constant => return original,
            Place::Local(place) => self.locals[place.local].written_at,
            _ => self.bulks.memory_changed_at,
        };
        if changed_at.max(self.bulks.loop_began_at) < loaded_at { original } else { copy }
    }

    /// All the scalars of a large value, for the few instructions that need them.
    pub fn bulk_scalars(&mut self, bulk: Bulk) -> Outcome<Values> {
        self.load(self.readable(bulk), false)
    }

    pub fn store_bulk(&mut self, target: Pointer, bulk: Bulk) -> Outcome {
        let target = Pointer { place: self.open_buffer(target), ..target };
        let mut source = self.readable(bulk);
        if may_overlap(target, source) {
            source = self.bulks.homes[bulk.home].copy;
        }
        self.copy(target, Source::Place(source))
    }

    /// Stores the value `id`, of any size.
    pub fn store_object(&mut self, target: Pointer, id: u32) -> Outcome {
        if let Some(bulk) = self.bulk_like(id, target.pointee)? {
            return self.store_bulk(target, bulk);
        }
        let values = self.values_like(id, target.pointee)?;
        self.store_scalars(target, &values)
    }

    /// `None` if `id` is not a large value. If it is, it must have the shape of `ty`.
    pub fn bulk_like(&self, id: u32, ty: TypeId) -> Outcome<Option<Bulk>> {
        let Object::Bulk(bulk) = self.object(id)? else {
            return Ok(None);
        };
        require(
            self.types.same_shape(bulk.ty, ty),
            Problem::Expected(id, "of the type that it is used as"),
        )?;
        Ok(Some(Bulk { ty, ..bulk }))
    }

    /// Points to the part that a composite instruction's `indices` name.
    fn part_pointer(&mut self, mut pointer: Pointer, indices: &[u32]) -> Outcome<Pointer> {
        for &index in indices {
            self.types.part(pointer.pointee, index)?;
            pointer = match self.types[pointer.pointee].kind.elements() {
                Some(_) => self.element_pointer(pointer, self.builder.u32(index))?,
                None => self.member_pointer(pointer, index as usize)?,
            };
        }
        Ok(pointer)
    }

    pub fn extract_from_bulk(
        &mut self,
        bulk: Bulk,
        indices: &[u32],
        ty: TypeId,
    ) -> Outcome<Object> {
        let part = self.part_pointer(self.readable(bulk), indices)?;
        require(self.types.same_shape(part.pointee, ty), Problem::ResultType)?;
        if !self.is_large(ty) {
            return self.load_object(part, ty, false);
        }
        let mut home = self.bulks.homes[bulk.home];
        home.copy = self.part_pointer(home.copy, indices)?;
        if let Some((original, _)) = &mut home.original {
            *original = self.part_pointer(*original, indices)?;
        }
        Ok(self.bulks.add(ty, home))
    }

    /// `None` if the insertion is to be done on scalars.
    pub fn insert_into_bulk(
        &mut self,
        ty: TypeId,
        [part, composite]: [u32; 2],
        indices: &[u32],
    ) -> Outcome<Option<Object>> {
        let insertions = match (self.object(composite)?, self.object(part)?) {
            (Object::Bulk(bulk), _) => self.bulks.homes[bulk.home].insertions + 1,
            (_, Object::Bulk(_)) => 1,
            _ => return Ok(None),
        };
        if insertions > MOST_INSERTIONS || !self.is_large(ty) {
            return Ok(None);
        }
        let copy = self.temporary(ty)?;
        self.store_object(copy, composite)?;
        let target = self.part_pointer(copy, indices)?;
        self.store_object(target, part)?;
        Ok(Some(self.bulks.add(ty, Home { copy, original: None, insertions })))
    }

    /// `None` unless one of the parts is a large value.
    pub fn construct_bulk(&mut self, ty: TypeId, parts: &[u32]) -> Outcome<Option<Object>> {
        let is_bulk = |&part: &u32| matches!(self.object(part), Ok(Object::Bulk(_)));
        if !self.is_large(ty) || !parts.iter().any(is_bulk) {
            return Ok(None);
        }
        require(parts.len() == self.types.part_count(ty), Problem::ResultType)?;
        let copy = self.temporary(ty)?;
        for (index, &part) in (0..).zip(parts) {
            let target = self.part_pointer(copy, &[index])?;
            self.store_object(target, part)?;
        }
        Ok(Some(self.bulks.add(ty, Home { copy, original: None, insertions: 0 })))
    }

    pub fn select_bulk(
        &mut self,
        ty: TypeId,
        condition: Bool<'a>,
        [then, otherwise]: [u32; 2],
    ) -> Outcome<Object> {
        let copy = self.temporary(ty)?;
        self.builder.begin_if(condition.value());
        self.store_object(copy, then)?;
        self.builder.begin_else(&[]);
        self.store_object(copy, otherwise)?;
        self.builder.end(&[]);
        Ok(self.bulks.add(ty, Home { copy, original: None, insertions: 0 }))
    }
}
