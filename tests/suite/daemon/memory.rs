//! A unit that exhausts the memory, beside units that do not.

use std::fs;
use std::path::{Path, PathBuf};

use super::rig::{Rig, SMALL, exit_code, under};
use crate::testing::{available, has_program};

/// The large unit needs about 110 MB. The program and its threads' stacks take address space too.
const MEMORY_LIMIT: u64 = 48 << 20;
const ADDRESS_SPACE_LIMIT: u64 = 160 << 20;

/// Starts the job under `wrapper` until it ends by itself, which the third start must.
fn assert_only_the_large_unit_is_set_aside(wrapper: &[&str]) {
    let rig = Rig::new();
    let vectors = ["[[0, 0]~, [0, 0]~, [0, 0]~, [0, 0]~, [0, 0]~]"; 15].join(", ");
    let large = format!("x^2 + 1\n[2, 5]\n[matrix(0,2), 1{:023}, {vectors}]\n", 0);
    fs::write(rig.path("units/a_large.dat"), large).unwrap();
    ["b", "c"].iter().for_each(|name| rig.add(SMALL, name));
    let work = || exit_code(&mut rig.start(&mut under(wrapper, &rig.work_on("cpu", "units"))));
    assert_eq!([work(), work(), work()], [None, None, Some(1)]);
    assert!(rig.log().contains("a_large exhausts the worker's memory"));
    assert_eq!(rig.status()["totals"]["failed"], 1);
    rig.assert_known_results("state");
    assert_eq!(fs::read_dir(rig.path("state/set-aside")).unwrap().count(), 1);
}

#[test]
#[ignore = "it fills 160 MB twice"]
fn a_unit_whose_allocation_fails_is_set_aside() {
    if has_program("prlimit") {
        let limit = format!("--as={ADDRESS_SPACE_LIMIT}");
        assert_only_the_large_unit_is_set_aside(&["prlimit", "--core=0", &limit]);
    }
}

/// A control group below this process's own, with a limit on its memory.
struct MemoryGroup(PathBuf);

impl MemoryGroup {
    fn new() -> Option<Self> {
        let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = |prefix| groups.lines().find_map(|line| Some(line.split_once(prefix)?.1));
        let (parent, limits) = match own(":memory:") {
            Some(own) => (
                format!("/sys/fs/cgroup/memory{own}"),
                ["memory.limit_in_bytes", "memory.swappiness"],
            ),
            None => (format!("/sys/fs/cgroup{}", own("0::")?), ["memory.max", "memory.swap.max"]),
        };
        let group = Self(Path::new(&parent).join(format!("decisieve-{}", std::process::id())));
        fs::create_dir(&group.0).ok()?;
        fs::write(group.0.join(limits[1]), "0").ok();
        fs::write(group.0.join(limits[0]), MEMORY_LIMIT.to_string()).ok().map(|()| group)
    }
}

impl Drop for MemoryGroup {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).ok();
    }
}

#[test]
#[ignore = "it needs root"]
fn a_unit_that_the_kernel_kills_for_its_memory_is_set_aside() {
    let group = MemoryGroup::new();
    if let (true, Some(group)) = (available("a memory cgroup", group.is_some()), group) {
        let members = group.0.join("cgroup.procs");
        let join = ["sh", "-c", r#"echo 0 >"$0" && exec "$@""#, members.to_str().unwrap()];
        assert_only_the_large_unit_is_set_aside(&join);
    }
}
