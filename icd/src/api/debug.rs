//! `VK_EXT_debug_utils`: messengers, and the names that the driver's own messages use.

use std::ffi::{CString, c_void};
use std::sync::{Arc, Weak};

use ash::prelude::VkResult;
use ash::vk::{self, Handle as _};
use cranepipe_host::sync::{Mutex, without_fork};

use super::instance::Instance;
use super::{Allocator, hand_out};
use crate::boundary::AsIs;
use crate::handle::Handle;
use crate::pointers::string;

pub type Severity = vk::DebugUtilsMessageSeverityFlagsEXT;
type MessageType = vk::DebugUtilsMessageTypeFlagsEXT;

pub struct Messenger {
    severities: Severity,
    types: MessageType,
    callback: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: usize,
}

/// An instance's messengers. A forked child may make its device from its parent's instance, so the
/// lock is never held across a fork.
#[derive(Default)]
pub struct Messengers(Mutex<Vec<Weak<Messenger>>>);

impl Messengers {
    unsafe fn send(
        &self,
        severity: Severity,
        types: MessageType,
        data: &vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    ) {
        let live: Vec<_> =
            without_fork(|| self.0.lock().iter().filter_map(Weak::upgrade).collect());
        for messenger in live {
            let wants =
                messenger.severities.intersects(severity) && messenger.types.intersects(types);
            if let Some(callback) = messenger.callback.filter(|_| wants) {
                callback(severity, types, data, messenger.user_data as *mut c_void);
            }
        }
    }

    /// Tells the user of a fault in the program, on standard error and through each messenger.
    pub fn report(&self, text: &str) {
        cranepipe_host::print_message(text);
        self.tell(Severity::ERROR, text);
    }

    pub fn tell(&self, severity: Severity, text: &str) {
        let text = CString::new(text.replace('\0', "")).unwrap_or_default();
        let data = vk::DebugUtilsMessengerCallbackDataEXT::default();
        let data = data.message_id_name(c"cranepipe").message(&text);
        // SAFETY: the data is complete, and Vulkan keeps a messenger's callback valid while it lives.
        unsafe { self.send(severity, MessageType::GENERAL, &data) };
    }
}

pub unsafe fn create_messenger(
    instance: &Instance,
    info: &vk::DebugUtilsMessengerCreateInfoEXT<'_>,
    allocator: Allocator,
    out: &mut vk::DebugUtilsMessengerEXT,
) -> VkResult<()> {
    let messenger = Arc::new(Messenger {
        severities: info.message_severity,
        types: info.message_type,
        callback: info.pfn_user_callback,
        user_data: info.p_user_data as usize,
    });
    without_fork(|| {
        let mut messengers = instance.messengers.0.lock();
        messengers.retain(|messenger| messenger.strong_count() > 0);
        messengers.push(Arc::downgrade(&messenger));
    });
    hand_out(out, allocator, messenger)
}

pub unsafe fn destroy_messenger(
    _: vk::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    allocator: Allocator,
) {
    messenger.destroy_with(allocator);
}

pub unsafe fn submit_message(
    instance: &Instance,
    severity: Severity,
    types: MessageType,
    data: &vk::DebugUtilsMessengerCallbackDataEXT<'_>,
) {
    instance.messengers.send(severity, types, data);
}

pub unsafe fn set_name(_: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT<'_>) -> VkResult<()> {
    let name = string(info.p_object_name).to_string_lossy();
    if info.object_type == vk::ObjectType::PIPELINE
        && let Some(pipeline) = vk::Pipeline::from_raw(info.object_handle).try_get()
    {
        pipeline.set_name(&name);
    } else if info.object_type == vk::ObjectType::SHADER_EXT
        && let Some(shader) = vk::ShaderEXT::from_raw(info.object_handle).try_get()
    {
        shader.set_name(&name);
    }
    Ok(())
}

/// Tags and labels are for tools that sit above the driver.
pub fn set_tag(_: vk::Device, _: *const vk::DebugUtilsObjectTagInfoEXT<'_>) -> VkResult<()> {
    Ok(())
}

pub fn put_label<Subject>(_: AsIs<Subject>, _: *const vk::DebugUtilsLabelEXT<'_>) {}

pub fn end_label<Subject>(_: AsIs<Subject>) {}
