//! What a back end makes: machine code that holds no address of this process.

use crate::archive::take;

/// A function with the signature of [`cranepipe_abi::Entry`], and its constants.
pub(crate) struct Generated {
    pub bytes: Vec<u8>,
    /// Where in `bytes` the function starts.
    pub entry: usize,
    /// How much of the worker's scratch it needs.
    pub scratch_bytes: usize,
    pub relocations: Vec<Relocation>,
}

/// Eight bytes of the code that are to hold an address.
#[derive(Clone, Copy)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub symbol: Symbol,
}

#[derive(Clone, Copy)]
pub(crate) enum Symbol {
    /// Cranelift calls these two for each lane on a CPU that cannot fuse a multiplication and an addition.
    FusedFloat,
    FusedDouble,
    /// What `Op::Table` gives for this index.
    Table(u32),
}

impl Symbol {
    fn to_number(self) -> u32 {
        match self {
            Self::FusedFloat => 0,
            Self::FusedDouble => 1,
            Self::Table(index) => 2 + index,
        }
    }

    fn from_number(number: u32) -> Self {
        match number {
            0 => Self::FusedFloat,
            1 => Self::FusedDouble,
            _ => Self::Table(number - 2),
        }
    }

    fn address(self, table_addresses: &[u64]) -> Option<u64> {
        // Cranelift calls its library functions by the system's own convention.
        extern "C" fn fused_float(left: f32, right: f32, addend: f32) -> f32 {
            libm::fmaf(left, right, addend)
        }
        extern "C" fn fused_double(left: f64, right: f64, addend: f64) -> f64 {
            libm::fma(left, right, addend)
        }
        match self {
            Self::FusedFloat => Some(fused_float as *const () as u64),
            Self::FusedDouble => Some(fused_double as *const () as u64),
            Self::Table(index) => table_addresses.get(index as usize).copied(),
        }
    }
}

impl Generated {
    /// The bytes with this process's addresses filled in. `None` if a relocation is out of range.
    pub fn linked(&self, table_addresses: &[u64]) -> Option<Vec<u8>> {
        let mut bytes = self.bytes.clone();
        for Relocation { offset, symbol } in &self.relocations {
            let place = bytes.get_mut(*offset as usize..)?.first_chunk_mut()?;
            *place = symbol.address(table_addresses)?.to_le_bytes();
        }
        Some(bytes)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for number in [self.entry, self.scratch_bytes, self.relocations.len()] {
            out.extend(number.to_le_bytes());
        }
        for Relocation { offset, symbol } in &self.relocations {
            out.extend(offset.to_le_bytes());
            out.extend(symbol.to_number().to_le_bytes());
        }
        out.extend(&self.bytes);
        out
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let entry = usize::from_le_bytes(take(&mut bytes)?);
        let scratch_bytes = usize::from_le_bytes(take(&mut bytes)?);
        let relocation_count = usize::from_le_bytes(take(&mut bytes)?);
        let mut relocations = Vec::new();
        for _ in 0..relocation_count {
            let offset = u32::from_le_bytes(take(&mut bytes)?);
            let symbol = Symbol::from_number(u32::from_le_bytes(take(&mut bytes)?));
            relocations.push(Relocation { offset, symbol });
        }
        (entry < bytes.len()).then(|| Self {
            bytes: bytes.to_vec(),
            entry,
            scratch_bytes,
            relocations,
        })
    }
}
