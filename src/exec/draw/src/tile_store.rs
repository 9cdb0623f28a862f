//! The attachments of the tile that a worker is drawing. Each is brought in only when it is needed,
//! and written out only if it changed and will be kept.

use ash::vk;
use bytemuck::Zeroable;

use cranepipe_format::Texel;
use cranepipe_memory::Surface;
use cranepipe_raster::Rect;
use cranepipe_transfer::Stores;

use crate::framebuffer::{ATTACHMENTS, Framebuffer, Target, bits_of};
use crate::plan::Uses;
use crate::planes::{self, Place, Plane, words_of};

#[derive(Clone, Copy, Default)]
enum Contents {
    #[default]
    InMemory,
    /// Neither the memory nor the planes hold this value yet.
    Cleared(Texel),
    Loaded,
    Changed,
}

#[derive(Default)]
pub(crate) struct TileStore {
    planes: Vec<Plane>,
    contents: [Contents; ATTACHMENTS],
    /// The set of attachments that are [`Contents::Changed`].
    changed: u32,
    /// The set that were read from memory, and so are in the cache.
    read: u32,
    pub place: Place,
}

fn clear_memory(surface: &Surface, place: Place, value: Texel) {
    let Rect { start: [x, y], end } = place.rect;
    let extent = vk::Extent2D { width: (end[0] - x) as u32, height: (end[1] - y) as u32 };
    cranepipe_transfer::clear_rect(
        surface,
        vk::Rect2D { offset: vk::Offset2D { x, y }, extent },
        place.layer,
        value,
    );
}

impl TileStore {
    /// `is_fresh` says that the pass's clears have yet to reach this tile.
    pub fn begin(
        &mut self,
        framebuffer: &Framebuffer,
        place: Place,
        is_fresh: bool,
        clears_memory: bool,
    ) {
        let planes = framebuffer.formats.plane_count();
        if self.planes.len() < planes {
            self.planes.resize(planes, Plane::zeroed());
        }
        self.place = place;
        self.changed = 0;
        self.read = 0;
        for (contents, target) in self.contents.iter_mut().zip(&framebuffer.targets) {
            *contents = match target {
                Some(Target { clear: Some(value), surface, .. }) if is_fresh && clears_memory => {
                    clear_memory(surface, place, *value);
                    Contents::InMemory
                }
                Some(Target { clear: Some(value), .. }) if is_fresh => Contents::Cleared(*value),
                _ => Contents::InMemory,
            };
        }
    }

    pub fn address(&mut self) -> u64 {
        self.planes.as_mut_ptr() as u64
    }

    fn planes_of(&mut self, framebuffer: &Framebuffer, target: &Target) -> &mut [Plane] {
        let count =
            words_of(target.surface.format()) * framebuffer.formats.samples.unwrap_or(1) as usize;
        &mut self.planes[target.first_plane..][..count]
    }

    /// Readies the planes for code that uses these attachments.
    #[inline]
    pub fn prepare(&mut self, framebuffer: &Framebuffer, uses: Uses) {
        for index in bits_of(uses.touched & !self.changed) {
            let Some(target) = &framebuffer.targets[index] else { continue };
            let place = self.place;
            let contents = self.contents[index];
            let planes = self.planes_of(framebuffer, target);
            match contents {
                Contents::InMemory => match &target.implicit_samples {
                    None => planes::load(planes, &target.surface, place),
                    Some(samples) => samples.load(planes, &target.surface, place),
                },
                Contents::Cleared(value) => {
                    planes::fill(planes, target.surface.format(), value, None)
                }
                Contents::Loaded | Contents::Changed => {}
            }
            self.contents[index] = Contents::Loaded;
            self.read |= u32::from(matches!(contents, Contents::InMemory)) << index;
            if uses.written >> index & 1 != 0 || matches!(contents, Contents::Cleared(_)) {
                self.mark_changed(1 << index);
            }
        }
    }

    /// Also for attachments that are about to be wholly overwritten, which then need no preparing.
    pub fn mark_changed(&mut self, attachments: u32) {
        for index in bits_of(attachments) {
            self.contents[index] = Contents::Changed;
        }
        self.changed |= attachments;
    }

    pub fn clear(&mut self, framebuffer: &Framebuffer, index: usize, value: Texel, rect: Rect) {
        let Some(target) = &framebuffer.targets[index] else { return };
        let rect = rect.intersection(self.place.rect);
        if rect == self.place.rect {
            self.contents[index] = Contents::Cleared(value);
            self.changed &= !(1 << index);
        } else {
            self.prepare(framebuffer, Uses { touched: 1 << index, written: 1 << index });
            let rect = rect.relative_to(self.place.origin);
            planes::fill(
                self.planes_of(framebuffer, target),
                target.surface.format(),
                value,
                Some(rect),
            );
        }
    }

    /// At the end of the pass this resolves, and drops what need not be stored.
    pub fn finish(&mut self, framebuffer: &Framebuffer, ends_pass: bool) {
        let place = self.place;
        for (index, target) in framebuffer.targets.iter().enumerate() {
            let Some(target) = target else { continue };
            match self.contents[index] {
                _ if ends_pass && !target.is_stored => {}
                Contents::Cleared(value) => {
                    clear_memory(&target.surface, place, value);
                    if let Some(samples) = &target.implicit_samples {
                        samples.forget(place);
                    }
                }
                Contents::Changed => {
                    let was_read = self.read >> index & 1 != 0;
                    let stores =
                        if was_read { Stores::Cached } else { planes::stores_for(&target.surface) };
                    let planes = self.planes_of(framebuffer, target);
                    match &target.implicit_samples {
                        None => planes::store(planes, &target.surface, place, stores),
                        Some(samples) => samples.store(planes, &target.surface, place, ends_pass),
                    }
                }
                Contents::InMemory | Contents::Loaded => {}
            }
            let Some((resolved, mode)) = target.resolve.as_ref().filter(|_| ends_pass) else {
                continue;
            };
            if let Contents::Cleared(value) = self.contents[index] {
                clear_memory(resolved, place, value);
                continue;
            }
            self.prepare(framebuffer, Uses { touched: 1 << index, written: 0 });
            let format = target.surface.format();
            let planes = self.planes_of(framebuffer, target);
            planes::resolve(planes, format, *mode);
            planes::store(
                &mut planes[..words_of(format)],
                resolved,
                place,
                planes::stores_for(resolved),
            );
        }
    }
}
