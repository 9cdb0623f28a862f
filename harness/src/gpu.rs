//! The device, its queries, and ownership of the objects made from it.

use std::any::Any;
use std::ffi::{CStr, CString};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result};
use ash::prelude::VkResult;
use ash::{ext, khr, vk};

use crate::features::{self, Features};
use crate::instance::{Instance, MessageLog};

/// What [`Gpu::open`] opens.
#[derive(Clone, Debug)]
pub struct Options {
    /// The driver's manifest; with none, the loader chooses. It reaches the loader through the
    /// environment, so change from one manifest to another only while no other thread uses Vulkan.
    /// Where no loader can be used, the driver is opened directly.
    pub manifest: Option<PathBuf>,
    /// Loads the Khronos validation layer, and leaves off the extensions that are newer than it.
    pub validation: bool,
    /// Enables the robustness features, which slow some drivers down. On by default.
    pub robustness: bool,
    /// Enables every supported extension that the harness knows by name. On by default.
    pub known_extensions: bool,
    /// More device extensions to enable where they are supported, with their features if the harness
    /// knows them by name.
    pub extensions: Vec<CString>,
    /// Instance extensions that must be there.
    pub instance_extensions: Vec<CString>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            manifest: None,
            validation: false,
            robustness: true,
            known_extensions: true,
            extensions: Vec::new(),
            instance_extensions: Vec::new(),
        }
    }
}

/// A device with one queue and every feature that it supports. Clones share it, and it is
/// destroyed after the last object made from it.
#[derive(Clone)]
pub struct Gpu(Arc<Device>);

struct Device {
    raw: ash::Device,
    instance: Instance,
    physical: vk::PhysicalDevice,
    queue: Mutex<vk::Queue>,
    queue_family: u32,
    properties: vk::PhysicalDeviceProperties,
    features: Features,
    extensions: Vec<CString>,
    extension_commands: OnceLock<ExtensionCommands>,
}

/// A command of an extension that is not enabled panics when it is called.
pub(crate) struct ExtensionCommands {
    pub dynamic_state2: ext::extended_dynamic_state2::Device,
    pub mesh: ext::mesh_shader::Device,
    pub rays: khr::ray_tracing_pipeline::Device,
    pub sample_locations: ext::sample_locations::Device,
    pub structures: khr::acceleration_structure::Device,
    pub transform_feedback: ext::transform_feedback::Device,
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: every object of the device holds a reference to it, so none is left.
        unsafe { self.raw.destroy_device(None) };
    }
}

impl Gpu {
    /// Opens the driver's first device.
    pub fn open(options: &Options) -> Result<Self> {
        Self::open_first_device(options).with_context(|| match &options.manifest {
            Some(manifest) => format!("cannot open the driver of {}", manifest.display()),
            None => "cannot open a Vulkan driver".into(),
        })
    }

    fn open_first_device(options: &Options) -> Result<Self> {
        let instance = Instance::open(options)?;
        // SAFETY: the instance is alive, and the physical device is its own.
        let (physical, properties, families) = unsafe {
            let devices = instance.raw.enumerate_physical_devices()?;
            let physical = *devices.first().context("it has no device")?;
            let families = instance.raw.get_physical_device_queue_family_properties(physical);
            (physical, instance.raw.get_physical_device_properties(physical), families)
        };
        let needed = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
        let queue_family = (families.iter().position(|family| family.queue_flags.contains(needed)))
            .context("it has no queue for both graphics and compute")?
            as u32;
        let features::CreatedDevice { raw, features, extensions } = features::create_device(
            &instance,
            physical,
            properties.api_version,
            queue_family,
            options,
        )
        .context("vkCreateDevice")?;
        // SAFETY: the device was created with one queue of this family.
        let queue = Mutex::new(unsafe { raw.get_device_queue(queue_family, 0) });
        Ok(Self(Arc::new(Device {
            raw,
            instance,
            physical,
            queue,
            queue_family,
            properties,
            features,
            extensions,
            extension_commands: OnceLock::new(),
        })))
    }

    pub fn raw(&self) -> &ash::Device {
        &self.0.raw
    }

    pub fn entry(&self) -> &ash::Entry {
        &self.0.instance.entry
    }

    pub fn instance(&self) -> &ash::Instance {
        &self.0.instance.raw
    }

    pub fn physical_device(&self) -> vk::PhysicalDevice {
        self.0.physical
    }

    /// Locks the queue. Drop the guard before submitting through the harness.
    pub fn queue(&self) -> MutexGuard<'_, vk::Queue> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn queue_family(&self) -> u32 {
        self.0.queue_family
    }

    pub fn name(&self) -> String {
        let name = self.0.properties.device_name_as_c_str().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    pub fn properties(&self) -> &vk::PhysicalDeviceProperties {
        &self.0.properties
    }

    pub fn features(&self) -> &Features {
        &self.0.features
    }

    /// Whether the extension is enabled.
    pub fn has_extension(&self, name: &CStr) -> bool {
        self.0.extensions.iter().any(|each| each.as_c_str() == name)
    }

    pub(crate) fn extension_commands(&self) -> &ExtensionCommands {
        self.0.extension_commands.get_or_init(|| ExtensionCommands {
            dynamic_state2: ext::extended_dynamic_state2::Device::new(self.instance(), self.raw()),
            mesh: ext::mesh_shader::Device::new(self.instance(), self.raw()),
            rays: khr::ray_tracing_pipeline::Device::new(self.instance(), self.raw()),
            structures: khr::acceleration_structure::Device::new(self.instance(), self.raw()),
            sample_locations: ext::sample_locations::Device::new(self.instance(), self.raw()),
            transform_feedback: ext::transform_feedback::Device::new(self.instance(), self.raw()),
        })
    }

    /// Queries any structure of supported features.
    pub fn query_features<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(&self) -> T {
        let mut answer = T::default();
        let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut answer);
        // SAFETY: a driver skips the structures that it does not know.
        unsafe { self.instance().get_physical_device_features2(self.0.physical, &mut chain) };
        answer
    }

    /// Queries any structure of properties.
    pub fn query_properties<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self) -> T {
        let mut answer = T::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut answer);
        // SAFETY: a driver skips the structures that it does not know.
        unsafe { self.instance().get_physical_device_properties2(self.0.physical, &mut chain) };
        answer
    }

    pub fn format_properties(&self, format: vk::Format) -> vk::FormatProperties {
        // SAFETY: any format may be queried.
        unsafe { self.instance().get_physical_device_format_properties(self.0.physical, format) }
    }

    pub fn messages(&self) -> Arc<MessageLog> {
        self.0.instance.messages.clone()
    }

    /// Takes ownership of a handle made with ash: `gpu.own(pool, ash::Device::destroy_query_pool)`.
    ///
    /// # Safety
    /// The handle is of this device, `destroy` is its destructor, and nothing else destroys it.
    pub unsafe fn own<H: Copy>(&self, handle: H, destroy: Destructor<H>) -> Owned<H> {
        Owned(Arc::new(Object { gpu: self.clone(), handle, destroy }))
    }

    /// Allocates host-visible, coherent memory where the resource allows it.
    pub(crate) fn allocate(
        &self,
        requirements: vk::MemoryRequirements,
        flags: vk::MemoryAllocateFlags,
    ) -> Result<Owned<vk::DeviceMemory>> {
        // SAFETY: the physical device is this instance's.
        let memory =
            unsafe { self.instance().get_physical_device_memory_properties(self.0.physical) };
        let host = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let is_allowed = |index: &u32| requirements.memory_type_bits & (1 << index) != 0;
        let is_host =
            |index: &u32| memory.memory_types[*index as usize].property_flags.contains(host);
        let allowed: Vec<u32> = (0..memory.memory_type_count).filter(is_allowed).collect();
        let index = (allowed.iter().copied().find(is_host).or(allowed.first().copied()))
            .context("no memory type suits the resource")?;
        let mut flags_info = vk::MemoryAllocateFlagsInfo::default().flags(flags);
        let mut info = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(index);
        if !flags.is_empty() {
            info = info.push_next(&mut flags_info);
        }
        // SAFETY: the memory type exists.
        unsafe {
            self.adopt(
                "vkAllocateMemory",
                self.raw().allocate_memory(&info, None),
                ash::Device::free_memory,
            )
        }
    }

    /// [`Self::own`] for the result of a creating `command`, with the same contract.
    pub(crate) unsafe fn adopt<H: Copy>(
        &self,
        command: &'static str,
        created: VkResult<H>,
        destroy: Destructor<H>,
    ) -> Result<Owned<H>> {
        // SAFETY: the caller's contract.
        Ok(unsafe { self.own(created.context(command)?, destroy) })
    }
}

/// One of ash's `destroy_*` methods.
pub type Destructor<H> = unsafe fn(&ash::Device, H, Option<&vk::AllocationCallbacks<'_>>);

/// A Vulkan handle that is destroyed with its last clone.
#[derive(Clone)]
pub struct Owned<H: Copy>(Arc<Object<H>>);

struct Object<H: Copy> {
    gpu: Gpu,
    handle: H,
    destroy: Destructor<H>,
}

impl<H: Copy> Owned<H> {
    pub fn raw(&self) -> H {
        self.0.handle
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.0.gpu
    }
}

impl<H: Copy> Drop for Object<H> {
    fn drop(&mut self) {
        // SAFETY: `Gpu::own`'s contract; recordings keep what they use alive.
        unsafe { (self.destroy)(self.gpu.raw(), self.handle, None) };
    }
}

/// Objects that are held only so that they are not destroyed.
pub(crate) type KeptAlive = Vec<Box<dyn Any + Send + Sync>>;
