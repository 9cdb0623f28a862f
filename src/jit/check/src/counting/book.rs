//! A thread's counts: a file of 64-bit words, with a page for each shader that the thread has run.
//!
//! A page holds the shader's id, its number of meters, its nanoseconds, and then for each meter the
//! lanes that counted and the lanes of their batches. Zeros may lie between pages.

use std::cell::RefCell;
use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::path::Path;
use std::time::Duration;

use cranepipe_host::sync::{Mutex, PerProcess};
use cranepipe_host::{Pages, print_message, process_id};
use cranepipe_spirv::ShaderIdentity;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::folder;
use super::meters::Meter;

pub const HEADER_WORDS: usize = 3;
pub const METER_WORDS: usize = 2;
const NANOSECONDS: usize = 2;
pub const EXTENSION: &str = "counts";
/// The file grows in steps of this, which is whole pages on every system.
const STEP_BYTES: usize = 64 << 10;
/// Room for a load to overhang a page.
const SLACK_WORDS: usize = 4;

/// One entry point of a module, in the specialisations that have the same meters.
pub struct Subject {
    /// Never zero.
    id: u64,
    meters: usize,
}

impl Subject {
    /// Describes it in the folder, once in each process.
    pub fn register(folder: &Path, identity: &ShaderIdentity, meters: Vec<Meter>) -> &'static Self {
        static SUBJECTS: PerProcess<Mutex<FxHashMap<u64, &'static Subject>>> =
            PerProcess::new(Mutex::default);
        let id = FxBuildHasher.hash_one((identity.to_string(), &meters)) | 1;
        SUBJECTS.lock().entry(id).or_insert_with(|| {
            let subject = Self { id, meters: meters.len() };
            if let Err(error) = folder::describe(folder, id, identity, meters) {
                complain(folder, &error);
            }
            Box::leak(Box::new(subject))
        })
    }

    fn words(&self) -> usize {
        HEADER_WORDS + self.meters * METER_WORDS
    }
}

fn complain(folder: &Path, error: &io::Error) {
    print_message(format_args!("cannot keep counts in {}: {error}", folder.display()));
}

#[derive(Default)]
struct Book {
    file: Option<File>,
    /// The address of each subject's page, by its id. No page is ever unmapped.
    pages: FxHashMap<u64, u64>,
    free_address: u64,
    free_words: usize,
}

/// The books of threads that have ended, for new threads to continue.
static SHELF: PerProcess<Mutex<Vec<Book>>> = PerProcess::new(Mutex::default);

struct Loan(Book);

impl Drop for Loan {
    fn drop(&mut self) {
        SHELF.lock().push(std::mem::take(&mut self.0));
    }
}

thread_local! {
    static BOOK: RefCell<Loan> = RefCell::new(Loan(SHELF.lock().pop().unwrap_or_default()));
}

cranepipe_abi::shader_abi! {
    /// The address of this thread's page for the subject. Generated code calls it too.
    pub fn page_of(subject: &Subject) -> u64 {
        BOOK.with_borrow_mut(|Loan(book)| match book.pages.get(&subject.id) {
            Some(&page) => page,
            None => book.add_page(subject),
        })
    }
}

pub fn charge(subject: &Subject, time: Duration) {
    // SAFETY: a page has its header, and only its thread uses it.
    unsafe { *(page_of(subject) as *mut u64).add(NANOSECONDS) += time.as_nanos() as u64 };
}

impl Book {
    #[cold]
    fn add_page(&mut self, subject: &Subject) -> u64 {
        let words = subject.words();
        if self.free_words < words + SLACK_WORDS {
            let bytes = ((words + SLACK_WORDS) * size_of::<u64>()).next_multiple_of(STEP_BYTES);
            self.free_words = bytes / size_of::<u64>();
            let folder = super::folder().expect("counting is on");
            self.free_address = self.grow(folder, bytes).unwrap_or_else(|error| {
                complain(folder, &error);
                // The shader has to count somewhere.
                vec![0u64; bytes / size_of::<u64>()].leak().as_mut_ptr() as u64
            });
        }
        let page = self.free_address;
        // SAFETY: the free words are mapped, and nothing else uses them.
        unsafe { (page as *mut [u64; 2]).write([subject.id, subject.meters as u64]) };
        self.free_address += (words * size_of::<u64>()) as u64;
        self.free_words -= words;
        self.pages.insert(subject.id, page);
        page
    }

    fn grow(&mut self, folder: &Path, bytes: usize) -> io::Result<u64> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                // Processes in different containers may have the same id.
                let name = format!("{}-{:016x}.{EXTENSION}", process_id(), fastrand::u64(..));
                none.insert(File::create_new(folder.join(name))?)
            }
        };
        let pages = Box::leak(Box::new(Pages::appended_to(file, bytes)?));
        Ok(pages.start().as_ptr() as u64)
    }
}
