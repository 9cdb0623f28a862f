//! Vulkan handles: each is the address of a boxed object.

use std::alloc::Layout;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device as device;
use cranepipe_host::sync::Mutex;

use crate::boundary::{FromC, required};
use crate::host_memory::Allocator;
use crate::{api, present};

/// What the loader expects to find at a dispatchable handle. It then puts its own table there.
const LOADER_MAGIC: usize = 0x01cd_c0de;

/// What every handle has in front of its object.
#[repr(C)]
pub struct Header {
    loader_data: std::cell::UnsafeCell<usize>,
    /// Where the box came from.
    allocator: Allocator,
    /// Pairs of a slot's identity and the application's value.
    pub private_data: Mutex<Vec<(u64, u64)>>,
}

#[repr(C)]
struct Boxed<T> {
    header: Header,
    object: T,
}

/// # Safety
/// `handle` must be a live handle of this driver's, of any type.
pub unsafe fn header<'a>(handle: u64) -> &'a Header {
    // SAFETY: every boxed object starts with its header.
    required(unsafe { (handle as *const Header).as_ref() })
}

/// The unsafe methods need a handle that is null or live, and stays so while their result is used.
/// Those that change the object also need the external synchronisation that Vulkan asks for.
pub trait Handle: vk::Handle + Copy {
    type Object: 'static;

    fn new(object: Self::Object, allocator: Allocator) -> VkResult<Self> {
        let scope = match Self::TYPE {
            vk::ObjectType::INSTANCE | vk::ObjectType::PHYSICAL_DEVICE => {
                vk::SystemAllocationScope::INSTANCE
            }
            vk::ObjectType::DEVICE | vk::ObjectType::QUEUE => vk::SystemAllocationScope::DEVICE,
            _ => vk::SystemAllocationScope::OBJECT,
        };
        let boxed = allocator.allocate(Layout::new::<Boxed<Self::Object>>(), scope)?;
        let header =
            Header { loader_data: LOADER_MAGIC.into(), allocator, private_data: Mutex::default() };
        // SAFETY: the block is new, and has this type's layout.
        unsafe { boxed.cast().write(Boxed { header, object }) };
        Ok(Self::from_raw(boxed.as_ptr() as u64))
    }

    unsafe fn try_get<'a>(self) -> Option<&'a Self::Object> {
        let boxed = self.as_raw() as *const Boxed<Self::Object>;
        // SAFETY: passed on to the caller.
        (!boxed.is_null()).then(|| unsafe { &(*boxed).object })
    }

    unsafe fn try_get_mut<'a>(self) -> Option<&'a mut Self::Object> {
        let boxed = self.as_raw() as *mut Boxed<Self::Object>;
        // SAFETY: passed on to the caller.
        (!boxed.is_null()).then(|| unsafe { &mut (*boxed).object })
    }

    unsafe fn get<'a>(self) -> &'a Self::Object {
        // SAFETY: passed on to the caller.
        required(unsafe { self.try_get() })
    }

    unsafe fn get_mut<'a>(self) -> &'a mut Self::Object {
        // SAFETY: passed on to the caller.
        required(unsafe { self.try_get_mut() })
    }

    unsafe fn destroy(self) {
        // SAFETY: passed on to the caller.
        unsafe { self.destroy_with(Allocator::SYSTEM) }
    }

    /// The application may free with other callbacks than it allocated with, if they are compatible.
    unsafe fn destroy_with(self, given: Allocator) {
        let boxed = self.as_raw() as *mut Boxed<Self::Object>;
        if !boxed.is_null() {
            // SAFETY: `new` made this box, and Vulkan destroys a handle once.
            unsafe {
                let allocator = (*boxed).header.allocator.replaced_by(given);
                boxed.drop_in_place();
                allocator.free(boxed.cast(), Layout::new::<Boxed<Self::Object>>());
            }
        }
    }
}

/// Ties each handle to its object, so that an entry point may take a reference to the object
/// where C passes the handle.
macro_rules! handles {
    ($($handle:ident => $object:ty,)*) => {$(
        impl Handle for vk::$handle {
            type Object = $object;
        }

        impl FromC<vk::$handle> for &$object {
            unsafe fn from_c(handle: vk::$handle) -> Self {
                // SAFETY: passed on to the caller.
                unsafe { handle.get() }
            }
        }

        impl FromC<vk::$handle> for Option<&$object> {
            unsafe fn from_c(handle: vk::$handle) -> Self {
                // SAFETY: passed on to the caller.
                unsafe { handle.try_get() }
            }
        }

        impl FromC<vk::$handle> for &mut $object {
            unsafe fn from_c(handle: vk::$handle) -> Self {
                // SAFETY: passed on to the caller.
                unsafe { handle.get_mut() }
            }
        }
    )*};
}

handles! {
    Instance => api::instance::Instance,
    PhysicalDevice => api::instance::PhysicalDevice,
    DebugUtilsMessengerEXT => Arc<api::debug::Messenger>,
    Device => api::device::Device,
    Queue => cranepipe_queue::Queue,
    PrivateDataSlot => api::private_data::Slot,
    DeviceMemory => device::DeviceMemory,
    Buffer => device::Buffer,
    BufferView => Arc<cranepipe_memory::BufferView>,
    Image => Arc<cranepipe_memory::Image>,
    ImageView => Arc<cranepipe_memory::ImageView>,
    Sampler => Arc<cranepipe_memory::Sampler>,
    SamplerYcbcrConversion => cranepipe_memory::YcbcrConversion,
    Fence => cranepipe_queue::Flag,
    Event => cranepipe_queue::Flag,
    Semaphore => cranepipe_queue::Semaphore,
    QueryPool => Arc<cranepipe_queue::QueryPool>,
    DescriptorSetLayout => Arc<cranepipe_memory::SetLayout>,
    DescriptorPool => api::descriptor::DescriptorPool,
    DescriptorSet => Arc<cranepipe_memory::DescriptorSet>,
    DescriptorUpdateTemplate => api::descriptor_update::Template,
    ShaderModule => device::ShaderCode,
    PipelineCache => device::PipelineCache,
    PipelineLayout => Arc<device::PipelineLayout>,
    Pipeline => device::Pipeline,
    AccelerationStructureKHR => device::Structure,
    DeferredOperationKHR => api::rays::DeferredOperation,
    ShaderEXT => device::ShaderObject,
    RenderPass => Arc<device::RenderPass>,
    Framebuffer => device::Framebuffer,
    CommandPool => api::command_pool::CommandPool,
    CommandBuffer => device::CommandBuffer,

    SwapchainKHR => api::swapchain::Swapchain,
}

/// An entry point cannot take a reference to a surface, since the handle may not be this driver's.
impl Handle for vk::SurfaceKHR {
    type Object = present::Surface;
}

/// The surface, unless it is null or belongs to the loader.
///
/// For a platform that only another driver has, the loader passes a structure of its own. That starts
/// with the platform's small number, where ours start with the magic value.
///
/// # Safety
/// `handle` must be null, or a live surface of this driver's or of the loader's.
pub unsafe fn own_surface<'a>(handle: vk::SurfaceKHR) -> Option<&'a present::Surface> {
    // SAFETY: both kinds start with a word, and the loader changes it only in dispatchable handles.
    unsafe {
        let first_word = *(vk::Handle::as_raw(handle) as *const u32).as_ref()?;
        if first_word as usize == LOADER_MAGIC { handle.try_get() } else { None }
    }
}
