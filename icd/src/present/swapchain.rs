//! Swapchains: images that pass between the application and a window.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_memory::{Image, MemoryRange};
use cranepipe_queue::{Awaited, Engine, Flag, Submission, Timeline};

use super::pixels::{PixelLayout, Shape, convert};
use super::{Failure, Fit, Frame, Outcome, Output, Surface, frames};

const DEVICE_LOST: vk::Result = vk::Result::ERROR_DEVICE_LOST;

pub struct Swapchain {
    chain: Arc<Chain>,
    /// Where the search for a free image starts, so that they take turns.
    next: AtomicUsize,
    is_paced: AtomicBool,
    is_retired: AtomicBool,
    /// The largest identifier that the application has given to a presentation.
    last_id: AtomicU64,
}

/// What a queue needs in order to show an image.
struct Chain {
    engine: Arc<Engine>,
    output: Box<dyn Output>,
    /// Of the images, without their alpha if it is to be ignored.
    image_shape: Shape,
    canvas_shape: Shape,
    slots: Vec<Slot>,
    /// The `VkResult` of the latest image shown. An error is final.
    status: AtomicI32,
    /// The largest identifier among the images shown.
    shown_id: Timeline,
}

struct Slot {
    image: Arc<Image>,
    memory: MemoryRange,
    /// What the image is converted into. `None` if the window system reads its memory as it is.
    canvas: Option<MemoryRange>,
    /// Reset from being acquired until it has been shown or released.
    is_returned: Flag,
    /// Reset while it waits in a queue.
    is_idle: Flag,
}

/// One image to be presented.
#[derive(Clone)]
pub struct Request {
    pub index: usize,
    /// Empty if any part may have changed.
    pub damage: Vec<vk::Rect2D>,
    /// Zero if it has none.
    pub id: u64,
}

fn is_paced(mode: vk::PresentModeKHR) -> bool {
    matches!(mode, vk::PresentModeKHR::FIFO | vk::PresentModeKHR::FIFO_RELAXED)
}

fn new_image(info: &vk::SwapchainCreateInfoKHR<'_>) -> Outcome<Image> {
    let image_info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(info.image_format)
        .extent(info.image_extent.into())
        .mip_levels(1)
        .array_layers(info.image_array_layers)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(info.image_usage);
    let vk::Extent2D { width, height } = info.image_extent;
    Image::new(&image_info, vk::ImageUsageFlags::empty()).map_err(|result| {
        Failure::refused(result, format_args!("its images cannot be {width} x {height}"))
    })
}

impl Swapchain {
    pub fn new(
        engine: Arc<Engine>,
        surface: &Surface,
        info: &vk::SwapchainCreateInfoKHR<'_>,
    ) -> Outcome<Self> {
        let refuse = |cause: &str| Failure::refused(vk::Result::ERROR_INITIALIZATION_FAILED, cause);
        let description = surface.describe()?;
        let extent = info.image_extent;
        if extent.width == 0 || extent.height == 0 {
            return Err(refuse("its extent is empty"));
        }
        let is_opaque = info.composite_alpha == vk::CompositeAlphaFlagsKHR::OPAQUE;
        let image_layout = PixelLayout::of_format(info.image_format)
            .map(|layout| if is_opaque { layout.opaque() } else { layout })
            .ok_or_else(|| refuse(&format!("{:?} cannot be presented", info.image_format)))?;
        let canvas_layout = description
            .best_layout(&image_layout)
            .ok_or_else(|| refuse("the window takes no pixels of red, green and blue"))?;

        let whole = vk::ImageAspectFlags::empty();
        let model = new_image(info)?;
        let (image_size, _) = model.memory_requirements(whole);
        let pitch = model.layout().planes[0].levels[0].row_pitch;
        let image_shape = Shape { layout: image_layout, extent, pitch };
        let is_direct = canvas_layout.can_read(&image_layout);
        let canvas_shape = if is_direct {
            Shape { layout: canvas_layout, ..image_shape }
        } else {
            Shape::compact(canvas_layout, extent)
        };

        let mut output = surface.open(canvas_shape)?;
        let mut new_slot = || -> Outcome<Slot> {
            let (memory, canvas) = if is_direct {
                (output.add_canvas(image_size)?, None)
            } else {
                (MemoryRange::allocate(image_size)?, Some(output.add_canvas(canvas_shape.size())?))
            };
            let image = Arc::new(new_image(info)?);
            image.bind(whole, &memory);
            let is_returned = Flag::new(true);
            Ok(Slot { image, memory, canvas, is_returned, is_idle: Flag::new(true) })
        };
        let count = info.min_image_count.max(description.min_image_count);
        let slots = (0..count).map(|_| new_slot()).collect::<Outcome<_>>()?;
        let chain = Chain {
            engine,
            output,
            image_shape,
            canvas_shape,
            slots,
            status: AtomicI32::new(vk::Result::SUCCESS.as_raw()),
            shown_id: Timeline::new(0),
        };
        Ok(Self {
            chain: Arc::new(chain),
            next: AtomicUsize::new(0),
            is_paced: is_paced(info.present_mode).into(),
            is_retired: AtomicBool::new(false),
            last_id: AtomicU64::new(0),
        })
    }

    pub fn images(&self) -> impl Iterator<Item = &Arc<Image>> {
        self.chain.slots.iter().map(|slot| &slot.image)
    }

    pub fn memory(&self, index: u32) -> Option<MemoryRange> {
        self.chain.slots.get(index as usize).map(|slot| slot.memory.clone())
    }

    pub fn status(&self) -> vk::Result {
        self.chain.status()
    }

    pub fn set_mode(&self, mode: vk::PresentModeKHR) {
        self.is_paced.store(is_paced(mode), Ordering::Relaxed);
    }

    /// Notes that another swapchain has taken this one's place.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
        self.chain.engine.notify();
    }

    /// Takes an image that is ready to be drawn to, if there is one in time.
    pub fn acquire(&self, timeout: Duration) -> VkResult<Option<usize>> {
        let Chain { engine, output, slots, .. } = &*self.chain;
        let start = Instant::now();
        let is_any_returned = || slots.iter().any(|slot| slot.is_returned.is_set());
        engine
            .wait_for(Awaited::SwapchainImage, timeout, is_any_returned)
            .map_err(|_| DEVICE_LOST)?;
        self.chain.require_surface()?;
        let first = self.next.load(Ordering::Relaxed);
        let in_turn = (first..first + slots.len()).map(|index| index % slots.len());
        let returned: Vec<_> = in_turn.filter(|&index| slots[index].is_returned.is_set()).collect();
        let time_left = timeout.saturating_sub(start.elapsed());
        let limit = engine.limit_on_wait(timeout);
        let found = output.find_released(&returned, limit.unwrap_or(time_left));
        match (found.map_err(|failure| self.chain.fail(failure))?, limit) {
            (Some(index), _) => {
                slots[index].is_returned.reset();
                self.next.store(index + 1, Ordering::Relaxed);
                Ok(Some(index))
            }
            (None, Some(_)) => Err(self.chain.fail(Failure::lost(format_args!(
                "the program waited {} for the window system to give an image back",
                engine.overrun()
            )))),
            (None, None) => Ok(None),
        }
    }

    /// Takes back an acquired image without showing it.
    pub fn release(&self, index: usize) {
        if let Some(slot) = self.chain.slots.get(index) {
            slot.is_returned.set(&self.chain.engine);
        }
    }

    /// A queue's part of a presentation. Once it is submitted, call [`Self::finish`].
    pub fn submission(&self, request: &Request) -> Submission {
        let Some(slot) = self.chain.slots.get(request.index) else { return Submission::default() };
        self.last_id.fetch_max(request.id, Ordering::Relaxed);
        slot.is_idle.reset();
        let mut submission = Submission::default();
        submission.signals.push(slot.is_idle.point());
        let frame = (!self.chain.output.shows_in_call()).then(|| self.frame(request));
        if frame.is_some() {
            submission.signals.push(slot.is_returned.point());
        }
        let index = request.index;
        let id = request.id;
        // A lost device keeps its submissions until it is destroyed, when the display may be closed.
        let chain = Arc::downgrade(&self.chain);
        submission.callback = Some(Box::new(move || {
            let Some(chain) = chain.upgrade() else { return };
            chain.prepare(&chain.slots[index]);
            if let Some(frame) = frame {
                chain.show(&frame, id);
            }
        }));
        submission
    }

    /// The calling thread's part of a presentation, and its result.
    pub fn finish(&self, request: &Request) -> vk::Result {
        let chain = &self.chain;
        if let Some(slot) = chain.slots.get(request.index)
            && chain.output.shows_in_call()
        {
            if chain.engine.wait_until(Awaited::Queue, || slot.is_idle.is_set()).is_err() {
                return DEVICE_LOST;
            }
            chain.show(&self.frame(request), request.id);
            slot.is_returned.set(&chain.engine);
        }
        chain.status()
    }

    fn frame(&self, request: &Request) -> Frame {
        let is_paced = self.is_paced.load(Ordering::Relaxed);
        Frame { canvas: request.index, damage: request.damage.clone(), is_paced }
    }

    /// Waits until the presentation with this identifier, or a later one, has reached the window.
    pub fn wait_for_presentation(&self, id: u64, timeout: Duration) -> VkResult<()> {
        let chain = &self.chain;
        let is_shown = || chain.shown_id.has_reached(id);
        let is_abandoned =
            || self.is_retired.load(Ordering::Relaxed) && self.last_id.load(Ordering::Relaxed) < id;
        let is_settled = || is_shown() || is_abandoned() || chain.require_surface().is_err();
        chain
            .engine
            .wait_for(Awaited::Presentation, timeout, is_settled)
            .map_err(|_| DEVICE_LOST)?;
        if is_shown() {
            chain.engine.host_sees_all_submitted();
            return Ok(());
        }
        chain.require_surface()?;
        Err(if is_abandoned() { vk::Result::ERROR_OUT_OF_DATE_KHR } else { vk::Result::TIMEOUT })
    }
}

/// The application may close its display next, so no presentation may be left to use it.
impl Drop for Swapchain {
    fn drop(&mut self) {
        let is_idle = || self.chain.slots.iter().all(|slot| slot.is_idle.is_set());
        // A lost device presents nothing more, which serves as well.
        let _ = self.chain.engine.wait_until(Awaited::Queue, is_idle);
    }
}

impl Chain {
    fn status(&self) -> vk::Result {
        vk::Result::from_raw(self.status.load(Ordering::Relaxed))
    }

    fn require_surface(&self) -> VkResult<()> {
        let status = self.status();
        if status.as_raw() < 0 { Err(status) } else { Ok(()) }
    }

    /// Says whether the status could still change.
    fn set_status(&self, status: vk::Result) -> bool {
        let unless_failed = |old: i32| (old >= 0).then_some(status.as_raw());
        self.status.fetch_update(Ordering::Relaxed, Ordering::Relaxed, unless_failed).is_ok()
    }

    /// Gives up the window, with one message however often it is called.
    fn fail(&self, failure: Failure) -> vk::Result {
        if self.set_status(failure.result) {
            cranepipe_host::print_message(failure.message);
            self.engine.notify();
        }
        failure.result
    }

    /// Saves a finished image if the user asked for that frame, and brings its canvas up to date.
    fn prepare(&self, slot: &Slot) {
        frames::save_if_chosen(&slot.memory, &self.image_shape);
        if let Some(canvas) = &slot.canvas {
            let Shape { layout, pitch, .. } = self.canvas_shape;
            let write = |y: usize, row: &[u8]| canvas.write_bytes((y * pitch) as u64, row);
            convert(&slot.memory, &self.image_shape, &layout, write);
        }
    }

    fn show(&self, frame: &Frame, id: u64) {
        if self.require_surface().is_err() {
            return;
        }
        match self.output.show(frame) {
            Ok(fit) => {
                self.set_status(match fit {
                    Fit::Exact => vk::Result::SUCCESS,
                    Fit::Inexact => vk::Result::SUBOPTIMAL_KHR,
                });
                self.shown_id.raise(id);
            }
            Err(failure) => _ = self.fail(failure),
        }
    }
}
