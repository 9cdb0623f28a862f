//! Memory, fences and semaphores that are shared with another process, and the host's own memory.
//!
//! The validation layer cannot follow what another process signals, so those tests run without it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use ash::{ext, khr};
use vk::ExternalMemoryHandleTypeFlags as MemoryHandle;

use super::*;

const SIZE: u64 = 1 << 16;
const OPAQUE_SEMAPHORE: vk::ExternalSemaphoreHandleTypeFlags =
    vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
const OPAQUE_FENCE: vk::ExternalFenceHandleTypeFlags = vk::ExternalFenceHandleTypeFlags::OPAQUE_FD;
const BINARY: vk::SemaphoreType = vk::SemaphoreType::BINARY;
const TIMELINE: vk::SemaphoreType = vk::SemaphoreType::TIMELINE;
const INVALID_HANDLE: vk::Result = vk::Result::ERROR_INVALID_EXTERNAL_HANDLE;

/// Marks a process as a peer, and lists the descriptors that it inherits.
const PEER_VARIABLE: &str = "CRANEPIPE_TEST_PEER";
const READY: &str = "the peer is ready";

/// The descriptors that this process was given, if it is a peer.
fn inherited<const N: usize>() -> Option<[RawFd; N]> {
    let list = std::env::var(PEER_VARIABLE).ok()?;
    let numbers: Vec<RawFd> = list.split(' ').map(|number| number.parse().unwrap()).collect();
    Some(numbers.try_into().unwrap())
}

/// The current test, run again in a second process. It is killed when this is dropped.
struct Peer(Child);

impl Peer {
    /// Returns once the peer has printed [`READY`].
    fn start<const N: usize>(descriptors: [RawFd; N]) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
        command.env(PEER_VARIABLE, descriptors.map(|number| number.to_string()).join(" "));
        // SAFETY: `fcntl` is safe between `fork` and `exec`, and the descriptors are this test's.
        let _ours = unsafe {
            command.pre_exec(move || {
                for descriptor in descriptors {
                    libc::fcntl(descriptor, libc::F_SETFD, 0);
                }
                Ok(())
            });
            descriptors.map(|descriptor| File::from_raw_fd(descriptor))
        };
        let mut peer = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(peer.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(READY)), "the peer failed");
        peer
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Ends a peer's part of a test. Its parent kills it.
fn serve() -> ! {
    println!("{READY}");
    std::thread::sleep(std::time::Duration::from_millis(LONG));
    std::process::exit(1)
}

struct Sharer {
    gpu: TestGpu,
    fences: khr::external_fence_fd::Device,
    semaphores: khr::external_semaphore_fd::Device,
}

impl Sharer {
    fn new(validation: bool) -> Self {
        let extensions = [
            ext::external_memory_host::NAME,
            khr::external_memory_fd::NAME,
            khr::external_fence_fd::NAME,
            khr::external_semaphore_fd::NAME,
        ];
        let extensions = extensions.map(Into::into).into();
        let gpu = gpu_with(Options { validation, extensions, ..Options::default() });
        let fences = khr::external_fence_fd::Device::new(gpu.instance(), gpu.raw());
        let semaphores = khr::external_semaphore_fd::Device::new(gpu.instance(), gpu.raw());
        Self { gpu, fences, semaphores }
    }

    fn allocate(
        &self,
        size: u64,
        extension: &mut impl vk::ExtendsMemoryAllocateInfo,
    ) -> Result<Owned<vk::DeviceMemory>, vk::Result> {
        let info = vk::MemoryAllocateInfo::default().allocation_size(size).push_next(extension);
        // SAFETY: the handle is new, and this is its destructor.
        unsafe {
            Ok(self.gpu.own(self.gpu.raw().allocate_memory(&info, None)?, ash::Device::free_memory))
        }
    }

    fn export_memory(&self) -> (Owned<vk::DeviceMemory>, RawFd) {
        let mut export =
            vk::ExportMemoryAllocateInfo::default().handle_types(MemoryHandle::OPAQUE_FD);
        let memory = self.allocate(SIZE, &mut export).unwrap();
        let info = vk::MemoryGetFdInfoKHR::default()
            .memory(memory.raw())
            .handle_type(MemoryHandle::OPAQUE_FD);
        let commands = khr::external_memory_fd::Device::new(self.gpu.instance(), self.gpu.raw());
        // SAFETY: the memory is exportable.
        (memory, unsafe { commands.get_memory_fd(&info).unwrap() })
    }

    fn import_memory(
        &self,
        descriptor: RawFd,
        size: u64,
    ) -> Result<Owned<vk::DeviceMemory>, vk::Result> {
        let import = vk::ImportMemoryFdInfoKHR::default().handle_type(MemoryHandle::OPAQUE_FD);
        self.allocate(size, &mut import.fd(descriptor))
    }

    fn buffer_in(
        &self,
        memory: &Owned<vk::DeviceMemory>,
        handle_type: MemoryHandle,
        size: u64,
    ) -> Result<Owned<vk::Buffer>, vk::Result> {
        self.buffer_for(vk::BufferUsageFlags::empty(), memory, handle_type, size)
    }

    fn buffer_for(
        &self,
        usage: vk::BufferUsageFlags,
        memory: &Owned<vk::DeviceMemory>,
        handle_type: MemoryHandle,
        size: u64,
    ) -> Result<Owned<vk::Buffer>, vk::Result> {
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handle_type);
        let usage = usage | vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage).push_next(&mut external);
        let device = self.gpu.raw();
        // SAFETY: the handle is new, and this is its destructor.
        unsafe {
            let buffer =
                self.gpu.own(device.create_buffer(&info, None)?, ash::Device::destroy_buffer);
            device.bind_buffer_memory(buffer.raw(), memory.raw(), 0).map(|()| buffer)
        }
    }

    /// Records a copy of a buffer's first word to its second.
    fn copy_first_word(&self, buffer: &Owned<vk::Buffer>) -> Recording {
        let record = |commands: &mut Commands| {
            let (device, handle) = commands.raw();
            let regions = [vk::BufferCopy { src_offset: 0, dst_offset: 4, size: 4 }];
            // SAFETY: the words lie in the buffer.
            unsafe { device.cmd_copy_buffer(handle, buffer.raw(), buffer.raw(), &regions) };
        };
        self.gpu.record(record).unwrap()
    }

    fn export_semaphore(&self, kind: vk::SemaphoreType) -> (Owned<vk::Semaphore>, RawFd) {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(OPAQUE_SEMAPHORE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind).push_next(&mut export);
        // SAFETY: the handle is new and exportable, and this is its destructor.
        unsafe {
            let semaphore = self.gpu.raw().create_semaphore(&info, None).unwrap();
            let info = vk::SemaphoreGetFdInfoKHR::default()
                .semaphore(semaphore)
                .handle_type(OPAQUE_SEMAPHORE);
            let descriptor = self.semaphores.get_semaphore_fd(&info).unwrap();
            (self.gpu.own(semaphore, ash::Device::destroy_semaphore), descriptor)
        }
    }

    fn import_semaphore(
        &self,
        kind: vk::SemaphoreType,
        descriptor: RawFd,
    ) -> Result<Owned<vk::Semaphore>, vk::Result> {
        let semaphore = semaphore(&self.gpu, kind);
        let info = vk::ImportSemaphoreFdInfoKHR::default()
            .semaphore(semaphore.raw())
            .handle_type(OPAQUE_SEMAPHORE);
        // SAFETY: the semaphore is idle, and the caller gives the descriptor away.
        unsafe { self.semaphores.import_semaphore_fd(&info.fd(descriptor)).map(|()| semaphore) }
    }

    fn export_fence(&self, flags: vk::FenceCreateFlags) -> (Owned<vk::Fence>, RawFd) {
        let mut export = vk::ExportFenceCreateInfo::default().handle_types(OPAQUE_FENCE);
        let info = vk::FenceCreateInfo::default().flags(flags).push_next(&mut export);
        // SAFETY: the handle is new and exportable, and this is its destructor.
        unsafe {
            let fence = self.gpu.raw().create_fence(&info, None).unwrap();
            let info = vk::FenceGetFdInfoKHR::default().fence(fence).handle_type(OPAQUE_FENCE);
            (
                self.gpu.own(fence, ash::Device::destroy_fence),
                self.fences.get_fence_fd(&info).unwrap(),
            )
        }
    }

    fn import_fence(
        &self,
        descriptor: RawFd,
        flags: vk::FenceImportFlags,
    ) -> Result<Owned<vk::Fence>, vk::Result> {
        let fence = fence(&self.gpu);
        let info = vk::ImportFenceFdInfoKHR::default().fence(fence.raw()).handle_type(OPAQUE_FENCE);
        // SAFETY: the fence is idle, and the caller gives the descriptor away.
        unsafe { self.fences.import_fence_fd(&info.flags(flags).fd(descriptor)).map(|()| fence) }
    }

    /// Timelines are waited for at one, and signalled to it.
    ///
    /// # Safety
    /// All the objects must live until the work is done.
    unsafe fn submit(
        &self,
        waits: &[vk::Semaphore],
        commands: &[vk::CommandBuffer],
        signals: &[vk::Semaphore],
        fence: vk::Fence,
    ) {
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&[1][..waits.len()])
            .signal_semaphore_values(&[1][..signals.len()]);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(waits)
            .wait_dst_stage_mask(&stages)
            .command_buffers(commands)
            .signal_semaphores(signals)
            .push_next(&mut values);
        // SAFETY: passed on to the caller.
        unsafe { self.gpu.raw().queue_submit(*self.gpu.queue(), &[info], fence).unwrap() };
    }
}

#[test]
fn a_second_process_works_on_shared_memory_between_shared_signals() {
    let sharer = Sharer::new(false);
    let gpu = &sharer.gpu;
    if let Some([memory, gate, copied, done]) = inherited() {
        let memory = sharer.import_memory(memory, SIZE).unwrap();
        let buffer = sharer.buffer_in(&memory, MemoryHandle::OPAQUE_FD, SIZE).unwrap();
        let gate = sharer.import_semaphore(TIMELINE, gate).unwrap();
        let copied = sharer.import_semaphore(BINARY, copied).unwrap();
        let done = sharer.import_fence(done, Default::default()).unwrap();
        let copy = sharer.copy_first_word(&buffer);
        // SAFETY: nothing is ever dropped.
        unsafe { sharer.submit(&[gate.raw()], &[copy.raw()], &[copied.raw()], done.raw()) };
        serve();
    }
    let (memory, memory_file) = sharer.export_memory();
    let (gate, gate_file) = sharer.export_semaphore(TIMELINE);
    let (copied, copied_file) = sharer.export_semaphore(BINARY);
    let (peer_done, done_file) = sharer.export_fence(Default::default());
    let _peer = Peer::start([memory_file, gate_file, copied_file, done_file]);
    let done = fence(gpu);
    // SAFETY: everything outlives the submission, and the words lie in the memory.
    unsafe {
        sharer.submit(&[copied.raw()], &[], &[], done.raw());
        for fence in [&done, &peer_done] {
            assert_eq!(wait(gpu, fence, BRIEF), Err(vk::Result::TIMEOUT));
        }
        let words =
            gpu.raw().map_memory(memory.raw(), 0, SIZE, Default::default()).unwrap().cast::<u32>();
        words.write(42);
        let signal = vk::SemaphoreSignalInfo::default().semaphore(gate.raw()).value(1);
        gpu.raw().signal_semaphore(&signal).unwrap();
        wait(gpu, &done, LONG).unwrap();
        assert_eq!(words.add(1).read(), 42);
    }
    wait(gpu, &peer_done, LONG).unwrap();
}

#[test]
fn a_peer_that_dies_before_its_signal_loses_the_device() {
    if let Some([owed]) = inherited() {
        let sharer = Sharer::new(false);
        let owed = sharer.import_semaphore(BINARY, owed).unwrap();
        let never = semaphore(&sharer.gpu, TIMELINE);
        // SAFETY: nothing is ever dropped.
        unsafe { sharer.submit(&[never.raw()], &[], &[owed.raw()], vk::Fence::null()) };
        serve();
    }
    let stderr = in_child(Settings::default(), || {
        let sharer = Sharer::new(false);
        let (owed, file) = sharer.export_semaphore(BINARY);
        let peer = Peer::start([file]);
        let done = fence(&sharer.gpu);
        // SAFETY: everything outlives the device's work.
        unsafe { sharer.submit(&[owed.raw()], &[], &[], done.raw()) };
        assert_eq!(wait(&sharer.gpu, &done, BRIEF), Err(vk::Result::TIMEOUT));
        drop(peer);
        assert_eq!(wait(&sharer.gpu, &done, LONG), Err(vk::Result::ERROR_DEVICE_LOST));
    });
    assert!(stderr.contains("device lost: a process or device that shares"), "{stderr}");
}

#[test]
fn an_endless_wait_for_a_living_peer_is_reported_and_goes_on() {
    if let Some([late]) = inherited() {
        let sharer = Sharer::new(false);
        let late = sharer.import_fence(late, Default::default()).unwrap();
        println!("{READY}");
        std::thread::sleep(std::time::Duration::from_secs(1));
        // SAFETY: nothing is ever dropped.
        unsafe { sharer.submit(&[], &[], &[], late.raw()) };
        serve();
    }
    let stderr = in_child(Settings::default().variable("CRANEPIPE_TIMEOUT", 0.05), || {
        let sharer = Sharer::new(false);
        let (late, file) = sharer.export_fence(Default::default());
        let _peer = Peer::start([file]);
        // SAFETY: the fence is alive.
        unsafe { sharer.gpu.raw().wait_for_fences(&[late.raw()], true, u64::MAX).unwrap() };
    });
    assert!(stderr.contains("only the process or device that it shares with can end"), "{stderr}");
}

#[test]
fn a_temporary_import_lasts_until_the_fence_is_reset() {
    let sharer = Sharer::new(true);
    let (original, file) = sharer.export_fence(vk::FenceCreateFlags::SIGNALED);
    let borrower = sharer.import_fence(file, vk::FenceImportFlags::TEMPORARY).unwrap();
    let device = sharer.gpu.raw();
    // SAFETY: the fences are alive and idle.
    unsafe {
        assert_eq!(device.get_fence_status(borrower.raw()), Ok(true));
        device.reset_fences(&[borrower.raw()]).unwrap();
        assert_eq!(device.get_fence_status(borrower.raw()), Ok(false));
        assert_eq!(device.get_fence_status(original.raw()), Ok(true));
    }
}

#[test]
fn a_descriptor_of_the_wrong_kind_or_size_is_refused_and_stays_open() {
    let stderr = in_child(Settings::default(), || {
        let sharer = Sharer::new(false);
        let (_memory, memory_file) = sharer.export_memory();
        let (_binary, binary_file) = sharer.export_semaphore(BINARY);
        let plain = File::open(std::env::current_exe().unwrap()).unwrap();
        for descriptor in [-1, plain.as_raw_fd(), binary_file] {
            assert_eq!(sharer.import_memory(descriptor, SIZE).err(), Some(INVALID_HANDLE));
            assert_eq!(sharer.import_semaphore(TIMELINE, descriptor).err(), Some(INVALID_HANDLE));
            assert_eq!(
                sharer.import_fence(descriptor, Default::default()).err(),
                Some(INVALID_HANDLE)
            );
        }
        assert_eq!(sharer.import_memory(memory_file, SIZE + 4).err(), Some(INVALID_HANDLE));
        // SAFETY: the kernel checks the descriptor.
        unsafe {
            assert_eq!(libc::ftruncate(memory_file, 0), -1);
            sharer.import_memory(memory_file, SIZE).unwrap();
            assert_eq!(libc::fcntl(memory_file, libc::F_GETFD), -1);
        }
    });
    for cause in [
        "Bad file descriptor",
        "not a sealed memory file",
        "not exported from a fence",
        "4 bytes too small",
    ] {
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn the_hosts_memory_is_used_in_place_but_never_read_past() {
    let sharer = Sharer::new(false);
    let host = MemoryHandle::HOST_ALLOCATION_EXT;
    let size = SIZE as usize;
    let import = |pointer: *mut libc::c_void| {
        let import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(host);
        sharer.allocate(SIZE, &mut import.host_pointer(pointer))
    };
    // SAFETY: the mapping is new, and only its first half is touched.
    unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start = libc::mmap(std::ptr::null_mut(), 2 * size, libc::PROT_NONE, flags, -1, 0);
        assert_eq!(libc::mprotect(start, size, libc::PROT_READ | libc::PROT_WRITE), 0);
        assert_eq!(import(start.byte_add(size)).err(), Some(INVALID_HANDLE));
        assert_eq!(import(start.byte_add(4)).err(), Some(INVALID_HANDLE));
        let memory = import(start).unwrap();
        assert_eq!(
            sharer.buffer_for(vk::BufferUsageFlags::VERTEX_BUFFER, &memory, host, SIZE).err(),
            Some(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)
        );
        let buffer = sharer.buffer_in(&memory, host, SIZE).unwrap();
        start.cast::<u32>().write(42);
        sharer.copy_first_word(&buffer).submit().unwrap();
        drop(memory);
        assert_eq!(start.cast::<[u32; 2]>().read(), [42, 42]);
        libc::munmap(start, 2 * size);
    }
}

#[test]
fn a_sync_file_is_exported_once_its_work_is_done() {
    let sharer = Sharer::new(false);
    let gpu = &sharer.gpu;
    let adder = Adder::new(gpu);
    let work = gpu.record(|commands| adder.add(commands, 7)).unwrap();
    let sync_file = vk::ExternalFenceHandleTypeFlags::SYNC_FD;
    let mut export = vk::ExportFenceCreateInfo::default().handle_types(sync_file);
    let info = vk::FenceCreateInfo::default().push_next(&mut export);
    let not_a_sync_file = File::open(std::env::current_exe().unwrap()).unwrap();
    // SAFETY: everything outlives the submission, and no import takes the plain file.
    unsafe {
        let done =
            gpu.own(gpu.raw().create_fence(&info, None).unwrap(), ash::Device::destroy_fence);
        start(gpu, &work, &done);
        let export = vk::FenceGetFdInfoKHR::default().fence(done.raw()).handle_type(sync_file);
        let file = sharer.fences.get_fence_fd(&export).unwrap();
        assert_eq!((adder.total(), gpu.raw().get_fence_status(done.raw())), (7, Ok(false)));
        let import = vk::ImportFenceFdInfoKHR::default().fence(done.raw()).handle_type(sync_file);
        let import = import.flags(vk::FenceImportFlags::TEMPORARY);
        let refused = sharer.fences.import_fence_fd(&import.fd(not_a_sync_file.as_raw_fd()));
        assert_eq!(refused, Err(INVALID_HANDLE));
        sharer.fences.import_fence_fd(&import.fd(file)).unwrap();
        assert_eq!(gpu.raw().get_fence_status(done.raw()), Ok(true));
    }
}
