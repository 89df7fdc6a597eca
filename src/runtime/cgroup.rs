//! The memory left under Linux's control groups, which containers, Slurm and systemd nest.
//!
//! sysinfo's own figure counts the page cache as used, though that gives way.

use std::fs::read_to_string;
use std::path::Path;

/// For each version: the controller's name, its folder, and where the limit and the use stand.
const VERSIONS: [[&str; 4]; 2] = [
    ["", "", "memory.max", "anon"],
    ["memory", "memory", "memory.limit_in_bytes", "total_rss"],
];

/// The least room, in bytes, in this process's group and those above it.
pub fn room() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").ok()?;
    room_under(Path::new("/sys/fs/cgroup"), &groups)
}

fn room_under(root: &Path, groups: &str) -> Option<u64> {
    let rooms = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let is_listed = |version: &[&str; 4]| controllers.split(',').any(|name| name == version[0]);
        let [_, folder, limit, used] = VERSIONS.into_iter().find(is_listed)?;
        let room_in = |group: &Path| {
            let read = |file| read_to_string(root.join(folder).join(group).join(file)).ok();
            // The page cache gives way, so only anonymous memory counts as used.
            let statistics = read("memory.stat")?;
            let mut pairs = statistics.lines().filter_map(|line| line.split_once(' '));
            let used: u64 = pairs.find(|pair| pair.0 == used)?.1.parse().ok()?;
            let limit: u64 = read(limit)?.trim().parse().ok()?;
            Some(limit.saturating_sub(used))
        };
        let own = Path::new(path.trim_start_matches('/'));
        own.ancestors().filter_map(room_in).min()
    });
    rooms.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_of_the_nested_groups_counts() {
        let root = std::env::temp_dir().join(format!("cps_rs_cgroup_{}", std::process::id()));
        for (folder, file, limit, statistics) in [
            ("", "memory.max", "9000", "anon 700"),
            ("job", "memory.max", "1000", "anon_thp 1\nanon 300"),
            ("job/step", "memory.max", "max", "anon 100"),
            ("memory/job", "memory.limit_in_bytes", "500", "total_rss 50"),
        ] {
            let folder = root.join(folder);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(file), limit).unwrap();
            std::fs::write(folder.join("memory.stat"), statistics).unwrap();
        }
        assert_eq!(room_under(&root, "0::/job/step"), Some(700));
        assert_eq!(room_under(&root, "0::/not/mounted"), Some(8300));
        assert_eq!(room_under(&root, "3:cpu:/\n2:memory:/job/a"), Some(450));
        std::fs::remove_dir_all(root).unwrap();
    }
}
