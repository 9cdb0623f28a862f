//! Makes an instance of one driver, and collects what the validation layer says.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use ash::vk;

use crate::{entry_for, loader};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// The warnings and errors of the validation layer. It outlives the device, so that messages
/// raised by its destruction can be read too.
#[derive(Default)]
pub struct MessageLog(Mutex<Vec<String>>);

impl MessageLog {
    /// Removes and returns the messages so far.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(crate) struct Instance {
    pub entry: ash::Entry,
    pub raw: ash::Instance,
    pub messages: Arc<MessageLog>,
    /// The Vulkan header revision that the validation layer knows, when it is on.
    pub layer_revision: Option<u32>,
    messenger: Option<(ash::ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
}

impl Instance {
    pub fn open(options: &crate::Options) -> Result<Self> {
        // The loader takes its driver from the environment, which all threads share.
        static OPENING: Mutex<()> = Mutex::new(());
        let _opening = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = &match &options.manifest {
            Some(manifest) => entry_for(manifest)?,
            None => loader()?.clone(),
        };
        let layer_revision = options.validation.then(|| validation_revision(entry)).transpose()?;

        let messages = Arc::<MessageLog>::default();
        let mut messenger_info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(
                vk::DebugUtilsMessageSeverityFlagsEXT::WARNING
                    | vk::DebugUtilsMessageSeverityFlagsEXT::ERROR,
            )
            .message_type(
                vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION
                    | vk::DebugUtilsMessageTypeFlagsEXT::PERFORMANCE,
            )
            .pfn_user_callback(Some(collect_message))
            .user_data(Arc::as_ptr(&messages).cast_mut().cast());
        let lasting_messenger_info = messenger_info;

        let mut layers = Vec::new();
        let mut extensions: Vec<_> =
            options.instance_extensions.iter().map(|name| name.as_ptr()).collect();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if options.validation {
            layers.push(VALIDATION_LAYER.as_ptr());
            extensions.push(ash::ext::debug_utils::NAME.as_ptr());
            info = info.push_next(&mut messenger_info);
        }
        info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);

        // SAFETY: everything that `info` points to lives until the call returns.
        let raw = unsafe { entry.create_instance(&info, None) }.context("vkCreateInstance")?;
        let mut instance =
            Self { entry: entry.clone(), raw, messages, layer_revision, messenger: None };
        if options.validation {
            let utils = ash::ext::debug_utils::Instance::new(entry, &instance.raw);
            // SAFETY: the log behind the user data outlives the messenger.
            let handle =
                unsafe { utils.create_debug_utils_messenger(&lasting_messenger_info, None) }?;
            instance.messenger = Some((utils, handle));
        }
        Ok(instance)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the device that owns this instance has been destroyed.
        unsafe {
            if let Some((utils, handle)) = &self.messenger {
                utils.destroy_debug_utils_messenger(*handle, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}

fn validation_revision(entry: &ash::Entry) -> Result<u32> {
    // SAFETY: the command has no preconditions.
    unsafe { entry.enumerate_instance_layer_properties() }?
        .iter()
        .find(|layer| layer.layer_name_as_c_str() == Ok(VALIDATION_LAYER))
        .map(|layer| vk::api_version_patch(layer.spec_version))
        .context(
            "the Khronos validation layer is not installed (vulkan-validationlayers on Debian)",
        )
}

unsafe extern "system" fn collect_message(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    log: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid callback data.
    let text = unsafe { (*data).message_as_c_str() };
    // SAFETY: this is the user data that the messenger was given, which outlives it.
    let log = unsafe { &*log.cast::<MessageLog>() };
    let text = text.unwrap_or_default().to_string_lossy().into_owned();
    log.0.lock().unwrap_or_else(PoisonError::into_inner).push(text);
    vk::FALSE
}
