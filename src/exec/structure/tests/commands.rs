//! What the commands make of the addresses and the data that they are given.

use ash::vk::{self, AccelerationStructureBuildRangeInfoKHR as BuildRange};
use cranepipe_host::Pool;
use cranepipe_memory::{MemoryRange, SetGate};
use cranepipe_structure::*;

const VERSION: Version = [[7; 16]; 2];
const VERTEX_BYTES: u64 = 12;

struct Device(Pool, SetGate);

impl Device {
    fn new() -> Self {
        Self(Pool::shared(), SetGate::default())
    }

    fn buffer(&self, size: u64) -> MemoryRange {
        let memory = MemoryRange::allocate(size).unwrap();
        self.1.directory.add_buffer(memory.address(), &memory);
        memory
    }

    fn run(&self, command: StructureCommand) -> Result<(), String> {
        let context = Context { pool: &self.0, directory: &self.1.directory, watcher: None };
        command.run(context).map_err(|error| error.to_string())
    }

    fn vertices(&self) -> u64 {
        let memory = self.buffer(6 * VERTEX_BYTES);
        memory.write(0, std::array::from_fn::<_, 18, _>(|index| (index * index % 7) as f32));
        memory.address()
    }

    /// Of two triangles.
    fn build(&self, vertices: u64, range: BuildRange, size: u64) -> Result<MemoryRange, String> {
        let shape = Shape::Triangles(Triangles {
            format: vk::Format::R32G32B32_SFLOAT,
            vertices,
            stride: VERTEX_BYTES,
            index_type: vk::IndexType::NONE_KHR,
            indices: 0,
            transform: 0,
        });
        let to = self.buffer(size);
        let (geometries, ranges) = (
            vec![Geometry { is_opaque: true, shape }],
            Ranges::Direct(vec![range.primitive_count(2)]),
        );
        let build = Build { to: to.clone(), from: None, is_top: false, geometries, ranges };
        self.run(StructureCommand::Build(vec![build])).map(|()| to)
    }
}

fn bytes(structure: &MemoryRange) -> Vec<u8> {
    let mut bytes = vec![
        0;
        property(structure, vk::QueryType::ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR)
            as usize
    ];
    structure.read_bytes(0, &mut bytes);
    assert!(!bytes.is_empty());
    bytes
}

#[test]
fn only_the_address_of_the_first_vertex_need_be_in_a_buffer() {
    let device = Device::new();
    let vertices = device.vertices();
    let plain = device.build(vertices, BuildRange::default(), 1024).unwrap();
    let range = BuildRange::default().first_vertex(1 << 20).primitive_offset(24);
    let shifted = device.build(vertices - (VERTEX_BYTES << 20) - 24, range, 1024).unwrap();
    assert_eq!(bytes(&plain), bytes(&shifted));
}

#[test]
fn a_stray_address_and_a_small_destination_are_errors() {
    let device = Device::new();
    let error = device.build(64, BuildRange::default(), 1024).unwrap_err();
    assert_eq!(error, "was given the address 0x40 for vertices, which is in no buffer");
    let error = device.build(device.vertices(), BuildRange::default(), 200).unwrap_err();
    assert_eq!(error, "needs 256 bytes for its result, and was given 200");
}

#[test]
fn only_the_build_that_serialised_a_structure_reads_it() {
    let device = Device::new();
    let original = device.build(device.vertices(), BuildRange::default(), 1024).unwrap();
    let saved = device
        .buffer(property(&original, vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR));
    device.run(StructureCommand::Serialise(original.clone(), saved.address(), VERSION)).unwrap();
    let copy = device.buffer(saved.read(40));
    let load =
        |version| device.run(StructureCommand::Deserialise(saved.address(), copy.clone(), version));
    assert!(load([[8; 16]; 2]).unwrap_err().contains("another build"));
    load(VERSION).unwrap();
    assert_eq!(bytes(&copy), bytes(&original));
}
