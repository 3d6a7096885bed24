//! Drivers that crash, hang, come late, repeat another, are too old, or spoil the kernel cache.

mod machine;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::process::{Running, eventually, ran, stdout_of};
use crate::testing::{available, repository};
use machine::{Machine, Mock, SOUND, opencl_devices};

#[test]
fn a_driver_that_crashes_hangs_or_is_gone_hides_no_other() {
    let faulty = |fault| Mock { fault, bus: 9, ..SOUND };
    let Some(machine) = Machine::with(&[faulty("crashes"), SOUND]) else { return };
    machine.register("gone", "libgone.so");
    machine.assert_works();
    machine.install("c", faulty("hangs"));
    let (cards, missing) = machine.cards();
    assert_eq!((cards.len(), &cards[0]["usable"]), (1, &json!(true)));
    for reason in
        ["a.so: its driver's process crashed", "c.so: it has not answered", "libgone.so: "]
    {
        assert!(missing.contains(reason), "{missing}");
    }
}

#[test]
#[ignore = "waits ten seconds"]
fn devices_says_which_driver_it_waits_for() {
    let Some(machine) = Machine::with(&[Mock { fault: "hangs", ..SOUND }, SOUND]) else { return };
    let said = ran(machine.command().arg("devices")).stderr;
    let names_it = |line: &str| line.starts_with("Waiting for a driver") && line.contains("a.so");
    assert!(said.lines().any(names_it), "{said}");
}

#[test]
fn a_late_driver_is_found_and_the_working_card_keeps_its_number() {
    let Some(machine) = Machine::new() else { return };
    machine.install("z", Mock { name: "early", ..SOUND });
    fs::create_dir(machine.path("units")).unwrap();
    let mut serve = machine.command();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--state-dir"]);
    serve.args([machine.path("ledger"), machine.path("units")]).stderr(Stdio::null());
    let _server = Running::start(serve.stdout(fs::File::create(machine.path("said")).unwrap()));
    let url = eventually("the coordinator's address", || {
        let said = fs::read_to_string(machine.path("said")).unwrap();
        Some(said[said.find("http://")?..].split_once(char::is_whitespace)?.0.to_owned())
    });
    let mut work = machine.command();
    work.args(["work", &url, "--device", "gpu", "--threads", "1"]);
    let _worker = Running::start(work.stdout(Stdio::null()).stderr(Stdio::null()));
    let ready = |count| {
        eventually("the cards", || {
            let status = ran(machine.command().args(["status", "--json"])).stdout;
            let mut cards = opencl_devices(&serde_json::from_str(&status).ok()?);
            cards.retain(|card| card["state"] == "ready");
            let named = |card: &Value| json!([card["id"], card["name"]]);
            (cards.len() == count).then(|| Value::from_iter(cards.iter().map(named)))
        })
    };
    assert_eq!(ready(1), json!([["opencl:0", "early"]]));
    machine.install("a", Mock { name: "late", bus: 1, ..SOUND });
    assert_eq!(ready(2), json!([["opencl:0", "early"], ["opencl:1", "late"]]));
}

#[test]
fn a_card_counts_once_however_many_drivers_list_it() {
    let layer =
        Mock { platform: "OpenCLOn12", name: "Radeon", vendor: "Microsoft", bus: 0, ..SOUND };
    let Some(machine) = Machine::with(&[layer, SOUND, SOUND]) else { return };
    machine.register("again", machine.path("b.so").to_str().unwrap());
    let (cards, _) = machine.cards();
    assert_eq!(cards.len(), 1);
    assert_eq!(cards[0]["name"], "Mock card");
    assert_eq!(cards[0]["also"], json!(["opencl:1", "opencl:2"]));
}

#[test]
fn the_next_driver_is_tried_when_the_first_fails() {
    for fault in ["cannot open", "cannot build"] {
        let Some(machine) = Machine::with(&[Mock { fault, ..SOUND }, SOUND]) else { return };
        machine.assert_works();
        let card = &machine.cards().0[0];
        assert_eq!((&card["id"], &card["usable"]), (&json!("opencl:1"), &json!(true)));
        assert!(card["failed_drivers"]["opencl:0"].is_string(), "{card}");
    }
}

#[test]
fn a_card_is_usable_if_one_kind_builds() {
    let Some(machine) = Machine::with(&[Mock { fault: "builds one program", ..SOUND }]) else {
        return;
    };
    let card = &machine.cards().0[0];
    assert_eq!((&card["usable"], &card["problem"]), (&json!(true), &Value::Null));
    assert!(card["unusable_kinds"]["getdecics"].as_str().unwrap().contains("clCreateKernel"));
}

#[test]
fn a_failed_build_with_no_log_is_a_failure_and_is_not_cached() {
    let Some(machine) = Machine::with(&[Mock { fault: "cannot build", ..SOUND }]) else { return };
    let card = &machine.cards().0[0];
    assert_eq!(
        card["problem"],
        "the kernels cannot be built: the driver gave error -11 and no log"
    );
    assert!(machine.cached().is_empty());
}

#[test]
fn a_cached_kernel_that_fails_is_built_again() {
    for fault in ["", "cached crashes", "cached fails", "cached is wrong"] {
        let Some(machine) = Machine::with(&[Mock { fault, ..SOUND }]) else { return };
        machine.assert_works();
        let [file] = &machine.cached()[..] else { panic!("one program was built") };
        let old = fs::File::open(file).unwrap();
        machine.assert_works();
        let is_kept = old.metadata().unwrap().ino() == file.metadata().unwrap().ino();
        assert_eq!(is_kept, fault.is_empty(), "{fault}");
    }
}

#[test]
fn a_card_that_is_wrong_after_a_new_build_too_is_set_aside() {
    let Some(machine) = Machine::with(&[SOUND]) else { return };
    machine.assert_works();
    machine.install("a", Mock { fault: "is wrong", ..SOUND });
    let unit = repository("assets/units/real_tiny.dat");
    let run = ran(machine.command().args(["run", "--device", "gpu"]).arg(unit));
    assert!(run.code == Some(1) && run.stderr.contains("known-answer test"), "{run:?}");
    assert!(machine.cached().is_empty());
}

#[test]
fn only_cards_that_work_are_advertised_to_boinc() {
    let old = Mock { version: "OpenCL 1.1 Mesa", ..SOUND };
    let closed = Mock { fault: "cannot open", bus: 4, ..SOUND };
    let intel = Mock { vendor: "Intel(R) Corporation", bus: 5, ..SOUND };
    let Some(machine) = Machine::with(&[old, closed, intel]) else { return };
    let project = machine.path("project");
    fs::create_dir(&project).unwrap();
    stdout_of(machine.command().arg("boinc-install").arg(&project));
    let app_info = fs::read_to_string(project.join("app_info.xml")).unwrap();
    assert!(
        app_info.contains("opencl_intel_gpu") && !app_info.contains("opencl_amd"),
        "{app_info}"
    );
}

#[test]
fn rusticl_is_told_to_offer_amds_cards_unless_the_user_has_chosen() {
    let Some(machine) = Machine::with(&[Mock { fault: "needs rusticl", ..SOUND }]) else { return };
    machine.assert_works();
    let listing = stdout_of(machine.command().arg("devices").env("RUSTICL_ENABLE", "iris"));
    assert!(listing.contains("OpenCL: it lists no device"), "{listing}");
}

/// A machine with one of Mesa's real drivers, which can run on the CPU.
fn with_mesa(library: &str) -> Option<Machine> {
    let path = format!("/usr/lib/{}-linux-gnu/{library}", std::env::consts::ARCH);
    let machine = available("mesa-opencl-icd", Path::new(&path).exists()).then(Machine::new)??;
    machine.register("mesa", library);
    Some(machine)
}

#[test]
fn clover_is_called_too_old() {
    let Some(machine) = with_mesa("libMesaOpenCL.so.1") else { return };
    let listing = stdout_of(machine.command().arg("devices").env("LP_CL", "1"));
    assert!(listing.contains("unusable: its driver has OpenCL 1.1, which is too old"), "{listing}");
}

#[test]
#[ignore = "slow"]
fn the_self_test_passes_on_rusticl_beside_clover_and_on_pocl() {
    let Some(mesa) = with_mesa("libRusticlOpenCL.so.1") else { return };
    mesa.register("clover", "libMesaOpenCL.so.1");
    let pocl = Machine::new().unwrap();
    pocl.register("pocl", "libpocl.so.2");
    // The second test on rusticl loads what the first has cached.
    for (machine, name) in [(&mesa, "llvmpipe"), (&mesa, "llvmpipe"), (&pocl, "opencl:0")] {
        let mut test = machine.command();
        test.env("RUSTICL_ENABLE", "llvmpipe").env("LP_CL", "1");
        let report = stdout_of(test.args(["selftest", "--device", "opencl"]));
        assert!(report.contains(name) && report.contains("passed"), "{report}");
    }
}

#[test]
fn cudas_driver_is_loaded_and_never_the_toolkits_stub() {
    let Some(machine) = Machine::new() else { return };
    let source = machine.path("cuda.c");
    fs::write(&source, "int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }")
        .unwrap();
    // Both libraries have NVIDIA's soname. Each reports a version that is too old, so the error
    // message shows which one was loaded.
    for (library, version) in [("libcuda.so", 9000), ("libcuda.so.1", 10_020)] {
        let options = [format!("-DVERSION={version}"), "-Wl,-soname,libcuda.so.1".into()];
        machine.compile(library, &source, &options);
    }
    let listing =
        stdout_of(machine.command().arg("devices").env("LD_LIBRARY_PATH", machine.path("")));
    assert!(listing.contains("NVIDIA's driver has CUDA 10.2"), "{listing}");
}
