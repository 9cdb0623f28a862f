//! The memory limit that Linux's control groups put on this process, in version 1 or 2.

use std::path::{Component, Path, PathBuf};

/// Gives a file's text, if it has any.
type Reader<'a> = &'a dyn Fn(&Path) -> Option<String>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    One,
    Two,
}

/// A place where a hierarchy that may limit memory is mounted.
struct Mount {
    version: Version,
    /// The group that appears at `folder`. A container sees only its own part of the hierarchy.
    top_group: PathBuf,
    folder: PathBuf,
}

/// The lowest limit on the process's group and on the groups around it.
pub fn memory_limit(read: Reader<'_>) -> Option<u64> {
    let groups = read("/proc/self/cgroup".as_ref())?;
    let mounts = read("/proc/self/mountinfo".as_ref())?;
    let limit_in = |mount: Mount| mount.lowest_limit(own_group(&groups, mount.version)?, read);
    mounts.lines().filter_map(Mount::parse).filter_map(limit_in).min()
}

/// Each line of `groups` is `hierarchy:controllers:path`. That of version 2 names no controllers.
fn own_group(groups: &str, version: Version) -> Option<&Path> {
    groups.lines().find_map(|line| {
        let (_, rest) = line.split_once(':')?;
        let (controllers, path) = rest.split_once(':')?;
        let is_wanted = match version {
            Version::One => lists_memory(controllers),
            Version::Two => controllers.is_empty(),
        };
        is_wanted.then_some(Path::new(path))
    })
}

fn lists_memory(list: &str) -> bool {
    list.split(',').any(|name| name == "memory")
}

/// The kernel writes these four characters of a mount's paths in octal.
fn unescape(path: &str) -> PathBuf {
    let path = path.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n");
    path.replace(r"\134", r"\").into()
}

impl Mount {
    /// A line is `id parent device root folder options... - type source options`.
    fn parse(line: &str) -> Option<Self> {
        let (place, file_system) = line.split_once(" - ")?;
        let version = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => Version::Two,
            ["cgroup", _, options] if lists_memory(options) => Version::One,
            _ => return None,
        };
        let [_, _, _, top_group, folder, ..] = place.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self { version, top_group: unescape(top_group), folder: unescape(folder) })
    }

    fn lowest_limit(&self, group: &Path, read: Reader<'_>) -> Option<u64> {
        let below_top = group.strip_prefix(&self.top_group).ok()?;
        // A group outside the process's namespace starts with `..`, and is not in this mount.
        if below_top.components().any(|part| part == Component::ParentDir) {
            return None;
        }
        let folder = self.folder.join(below_top);
        // "max", for no limit, is not a number.
        let number_in = |path: PathBuf| read(&path)?.trim().parse::<u64>().ok();
        match self.version {
            Version::Two => {
                let groups = folder.ancestors().take_while(|group| group.starts_with(&self.folder));
                groups.filter_map(|group| number_in(group.join("memory.max"))).min()
            }
            // The kernel works out the lowest, and counts enclosing groups that the mount hides.
            Version::One => {
                let statistics = read(&folder.join("memory.stat")).unwrap_or_default();
                let lowest = statistics
                    .lines()
                    .find_map(|line| line.strip_prefix("hierarchical_memory_limit ")?.parse().ok());
                lowest.or_else(|| number_in(folder.join("memory.limit_in_bytes")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_2: &str = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

    fn limit(groups: &str, mounts: &str, others: &[(&str, &str)]) -> Option<u64> {
        let own = [("/proc/self/cgroup", groups), ("/proc/self/mountinfo", mounts)];
        let files = [&own, others].concat();
        memory_limit(&|path| {
            files.iter().find(|(name, _)| path == Path::new(name)).map(|(_, text)| text.to_string())
        })
    }

    #[test]
    fn the_lowest_of_nested_groups_counts() {
        let files = [
            ("/sys/fs/cgroup/jobs/memory.max", "4096\n"),
            ("/sys/fs/cgroup/jobs/one/memory.max", "8192\n"),
            ("/sys/fs/cgroup/jobs/one/step/memory.max", "max\n"),
            ("/sys/fs/cgroup/jobs/two/memory.max", "1024\n"),
            ("/sys/fs/memory.max", "1\n"),
        ];
        assert_eq!(limit("0::/jobs/one/step\n", VERSION_2, &files), Some(4096));
        assert_eq!(limit("0::/jobs/two\n", VERSION_2, &files), Some(1024));
        assert_eq!(limit("0::/\n", VERSION_2, &files), None);
    }

    #[test]
    fn a_container_finds_its_group_at_the_top_of_the_mount() {
        let files = [("/sys/fs/cgroup/memory.max", "4096\n")];
        assert_eq!(limit("0::/\n", VERSION_2, &files), Some(4096));
        assert_eq!(limit("0::/../elsewhere\n", VERSION_2, &files), None);

        let mounts = r"40 36 0:36 /docker/abc /my\040groups ro - cgroup cgroup rw,cpu,memory";
        let files = [("/my groups/memory.limit_in_bytes", "2048\n")];
        assert_eq!(limit("4:cpu,memory:/docker/abc\n", mounts, &files), Some(2048));
        assert_eq!(limit("4:cpu,memory:/docker/other\n", mounts, &files), None);
    }

    #[test]
    fn version_1_beside_version_2_gives_the_limit_that_it_inherits() {
        let mounts = "37 36 0:33 / /groups/cpu rw - cgroup cgroup rw,cpu\n\
            40 36 0:36 / /groups/memory rw - cgroup cgroup rw,memory\n\
            46 36 0:42 / /groups/unified rw - cgroup2 cgroup2 rw\n";
        let files = [
            ("/groups/memory/job/memory.limit_in_bytes", "9223372036854771712\n"),
            ("/groups/memory/job/memory.stat", "rss 12\nhierarchical_memory_limit 4096\n"),
        ];
        assert_eq!(limit("5:cpu:/other\n4:memory:/job\n0::/\n", mounts, &files), Some(4096));
    }

    #[test]
    fn missing_or_garbled_files_mean_no_limit() {
        assert_eq!(memory_limit(&|_| None), None);
        assert_eq!(limit("nonsense", "more - cgroup2", &[]), None);
    }
}
