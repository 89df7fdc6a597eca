//! The memory left under Linux's control groups, which containers, Slurm and systemd nest.
//!
//! sysinfo's own figure counts the page cache as used, though that gives way.

use std::fs::read_to_string;
use std::path::Path;

/// For each version: the controller's name, its folder, and where the limit stands. Then the
/// names of anonymous and of shared memory, which cannot give way.
const VERSIONS: [([&str; 3], [&str; 2]); 2] = [
    (["", "", "memory.max"], ["anon", "shmem"]),
    (
        ["memory", "memory", "memory.limit_in_bytes"],
        ["total_rss", "total_shmem"],
    ),
];

/// The least room, in bytes, in this process's group and those above it.
pub fn room() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").ok()?;
    room_under(Path::new("/sys/fs/cgroup"), &groups)
}

fn room_under(root: &Path, groups: &str) -> Option<u64> {
    let rooms = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let is_listed = |name| controllers.split(',').any(|listed| listed == name);
        let ([_, folder, limit], held) = VERSIONS.into_iter().find(|own| is_listed(own.0[0]))?;
        let room_in = |group: &Path| {
            let read = |file| read_to_string(root.join(folder).join(group).join(file)).ok();
            let statistics = read("memory.stat")?;
            let pairs = statistics.lines().filter_map(|line| line.split_once(' '));
            let sizes = pairs.filter(|pair| held.contains(&pair.0));
            let used: u64 = sizes.filter_map(|pair| pair.1.parse::<u64>().ok()).sum();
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
            ("job", "memory.max", "1000", "file 900\nanon 100\nshmem 200"),
            ("job/step", "memory.max", "max", "anon 100"),
            (
                "memory/job",
                "memory.limit_in_bytes",
                "500",
                "total_rss 20\ntotal_shmem 30",
            ),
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
