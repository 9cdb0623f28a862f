//! What a shader object is made from, and the binary form of that.
//!
//! A binary is the identifier, a checksum, and then fields that each follow their length. It holds
//! the SPIR-V, so it serves every build and CPU. Its machine code is used only where a pipeline
//! cache's would be.

use std::hash::{Hash, Hasher};

use ash::vk;
use cranepipe_codegen::digest;

use crate::PipelineError;

/// Changes only when older binaries can no longer be read.
pub const BINARY_UUID: [u8; vk::UUID_SIZE] = *b"cranepipe shader";
pub const BINARY_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShaderSource<'a> {
    pub stage: vk::ShaderStageFlags,
    pub required_subgroup_size: Option<u32>,
    pub entry_point: String,
    /// Each constant's ID and bits.
    pub specialisation: Vec<(u32, u64)>,
    pub spirv: &'a [u8],
    /// A saved archive, or nothing.
    pub machine_code: &'a [u8],
}

fn checksum(bytes: &[u8]) -> [u8; size_of::<u128>()] {
    /// Hashes the bytes alone. What a slice adds to them may change with the compiler.
    struct Bare<'a>(&'a [u8]);

    impl Hash for Bare<'_> {
        fn hash<State: Hasher>(&self, state: &mut State) {
            state.write(self.0);
        }
    }
    digest(Bare(bytes)).to_le_bytes()
}

fn take_word(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..size_of::<u32>())?.try_into().ok()?))
}

fn take_long(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(bytes.split_off(..size_of::<u64>())?.try_into().ok()?))
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take_long(bytes)?).ok()?;
    bytes.split_off(..length)
}

impl<'a> ShaderSource<'a> {
    pub(super) fn to_binary(&self) -> Vec<u8> {
        let words = [BINARY_VERSION, self.stage.as_raw(), self.required_subgroup_size.unwrap_or(0)];
        let mut body: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        let mut constants = Vec::new();
        for (id, bits) in &self.specialisation {
            constants.extend(id.to_le_bytes());
            constants.extend(bits.to_le_bytes());
        }
        for field in [self.entry_point.as_bytes(), &constants, self.spirv, self.machine_code] {
            body.extend((field.len() as u64).to_le_bytes());
            body.extend(field);
        }
        [&BINARY_UUID[..], &checksum(&body), &body].concat()
    }

    /// Fails if the binary is damaged, another driver's, or another stage's.
    pub fn from_binary(
        binary: &'a [u8],
        stage: vk::ShaderStageFlags,
    ) -> Result<Self, PipelineError> {
        let refuse = PipelineError::IncompatibleBinary;
        let own = binary.strip_prefix(&BINARY_UUID).ok_or(refuse("is not from this driver"))?;
        let (_, mut body) = (own.split_first_chunk())
            .filter(|(stated, body)| **stated == checksum(body))
            .ok_or(refuse("is damaged"))?;
        if take_word(&mut body).is_some_and(|version| version > BINARY_VERSION) {
            return Err(refuse("is from a later version of this driver"));
        }
        let source = Self::read(body).ok_or(refuse("is damaged"))?;
        if source.stage == stage { Ok(source) } else { Err(refuse("is of another stage")) }
    }

    fn read(mut body: &'a [u8]) -> Option<Self> {
        let stage = vk::ShaderStageFlags::from_raw(take_word(&mut body)?);
        let required_subgroup_size = Some(take_word(&mut body)?).filter(|&size| size != 0);
        let entry_point = str::from_utf8(take_field(&mut body)?).ok()?.to_owned();
        let mut constants = take_field(&mut body)?;
        let mut specialisation = Vec::new();
        while !constants.is_empty() {
            specialisation.push((take_word(&mut constants)?, take_long(&mut constants)?));
        }
        let spirv = take_field(&mut body)?;
        let machine_code = take_field(&mut body)?;
        Some(Self {
            stage,
            required_subgroup_size,
            entry_point,
            specialisation,
            spirv,
            machine_code,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::GEOMETRY;

    fn source() -> ShaderSource<'static> {
        ShaderSource {
            stage: STAGE,
            required_subgroup_size: Some(8),
            entry_point: "start".into(),
            specialisation: vec![(3, u64::MAX), (0, 7)],
            spirv: &[1, 2, 3, 4],
            machine_code: &[5, 6],
        }
    }

    #[test]
    fn a_binary_gives_back_its_source_for_its_own_stage_only() {
        let binary = source().to_binary();
        assert_eq!(ShaderSource::from_binary(&binary, STAGE).unwrap(), source());
        assert!(ShaderSource::from_binary(&binary, vk::ShaderStageFlags::VERTEX).is_err());
    }

    #[test]
    fn every_changed_byte_and_every_other_length_is_refused() {
        let binary = source().to_binary();
        let is_refused = |bytes: &[u8]| ShaderSource::from_binary(bytes, STAGE).is_err();
        for index in 0..binary.len() {
            let mut changed = binary.clone();
            changed[index] ^= 1;
            assert!(is_refused(&changed) && is_refused(&binary[..index]), "at {index}");
        }
        assert!(is_refused(&[&binary[..], &[0]].concat()));
    }
}
