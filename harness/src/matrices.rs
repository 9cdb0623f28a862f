//! Asks which cooperative matrix products a device offers.

use anyhow::Result;
use ash::{khr, vk};

use crate::Gpu;

impl Gpu {
    /// Empty unless the extension is enabled.
    pub fn cooperative_matrices(&self) -> Result<Vec<vk::CooperativeMatrixPropertiesKHR<'static>>> {
        if !self.has_extension(khr::cooperative_matrix::NAME) {
            return Ok(Vec::new());
        }
        let commands = khr::cooperative_matrix::Instance::new(self.entry(), self.instance());
        // SAFETY: the physical device is the instance's, and has the extension.
        let products = unsafe {
            commands.get_physical_device_cooperative_matrix_properties(self.physical_device())
        }?;
        let detached = |product: &vk::CooperativeMatrixPropertiesKHR<'_>| {
            vk::CooperativeMatrixPropertiesKHR::default()
                .m_size(product.m_size)
                .n_size(product.n_size)
                .k_size(product.k_size)
                .a_type(product.a_type)
                .b_type(product.b_type)
                .c_type(product.c_type)
                .result_type(product.result_type)
                .saturating_accumulation(product.saturating_accumulation == vk::TRUE)
                .scope(product.scope)
        };
        Ok(products.iter().map(detached).collect())
    }
}
