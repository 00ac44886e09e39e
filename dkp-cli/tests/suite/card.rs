//! `--device cuda` and `dkp check`. The stand-in's settings give the GPUs and faults that no real one would.

use crate::desk::Desk;
use std::process::{Command, Output};

const FIT: &str = "fit numbers.csv --target y --model dwp --inducing 8 --steps 6 --device cuda -o model.dkp";

impl Desk {
    fn with_settings(&self, line: &str, settings: &[(&str, &str)]) -> Command {
        let mut command = self.command(line);
        command.envs(settings.iter().map(|(name, value)| (format!("STAND_IN_{name}"), value)));
        command
    }

    /// The one line with which a command refuses, having made no file.
    #[track_caller]
    fn refusal(&self, mut command: Command) -> String {
        let files = || std::fs::read_dir(self.0.path()).unwrap().count();
        let before = files();
        let Output { status, stderr, .. } = command.output().unwrap();
        let message = String::from_utf8(stderr).unwrap();
        assert!(status.code() == Some(1) && files() == before, "{status}: {message}");
        message.lines().last().filter(|line| line.starts_with("error: ")).expect(&message).into()
    }
}

#[test]
fn cuda_is_refused_where_there_is_none() {
    let desk = Desk::new();
    desk.ok("fit numbers.csv --target y --model gp --steps 1 -o fitted.dkp");
    for line in [FIT, "check --device cuda", "predict fitted.dkp numbers.csv --device cuda -o predictions.csv"] {
        let mut command = desk.with_settings(line, &[("CARDS", "0")]);
        command.env("CUDA_VISIBLE_DEVICES", "");
        assert!(desk.refusal(command).contains("NVIDIA driver"), "{line}");
    }
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_card_passes_the_check() {
    let report = Desk::new().ok("check --device cuda");
    assert!(report.ends_with("All 135 comparisons agree.\n"), "{report}");
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn the_default_of_a_table_is_fitted_on_a_card_and_used_on_either_device() {
    let desk = Desk::new();
    desk.ok("fit classes.csv --target y --steps 4 --device cuda -o model.dkp");
    let score =
        |device| desk.json(&format!("evaluate model.dkp classes.csv --json --device {device}"))["test_ll"].as_f64();
    let [on_card, on_processor] = ["cuda", "cpu"].map(|device| score(device).unwrap());
    assert!((on_card - on_processor).abs() < 1e-8 && on_card > -1.0, "{on_card}, {on_processor}");
}

#[test]
#[ignore = "needs the stand-in"]
fn a_stand_in_card_that_cannot_serve_is_refused_before_any_work() {
    let desk = Desk::new();
    for (setting, words) in [
        (("CAPABILITY", "61"), "is too old: it has compute capability 6.1"),
        (("DRIVER", "11080"), "driver is for CUDA 11.8"),
        (("DRIVER", "12040"), "NVRTC is of CUDA 13.0"),
        (("BYTES", "1e6"), "GB of memory on the stand-in card"),
    ] {
        let message = desk.refusal(desk.with_settings(FIT, &[setting]));
        assert!(message.contains(words), "{message}");
    }

    let stand_in = std::path::Path::new(&std::env::var("STAND_IN_FOLDER").unwrap()).join("libcuda.so");
    for (present, absent) in [("libcublas.so", "NVRTC"), ("libnvrtc.so", "cuBLAS")] {
        let libraries = tempfile::tempdir().unwrap();
        std::fs::copy(&stand_in, libraries.path().join("libcuda.so")).unwrap();
        std::fs::hard_link(libraries.path().join("libcuda.so"), libraries.path().join(present)).unwrap();
        let mut command = desk.command(FIT);
        command.env("LD_LIBRARY_PATH", libraries.path());
        assert!(desk.refusal(command).contains(&format!("{absent} library")));
    }
}

#[test]
#[ignore = "needs the stand-in"]
fn a_stand_in_card_with_a_missing_barrier_fails_the_check_and_fits_nothing() {
    let source = include_str!("../../../dkp-tensor/src/cuda/kernels/tile.cuh");
    let line = source.lines().position(|line| line.trim() == "__syncthreads();").unwrap() + 1;
    let barrier = format!("tile.cuh:{line}");
    let (desk, settings) = (Desk::new(), [("WITHOUT_BARRIER", barrier.as_str())]);
    assert!(desk.refusal(desk.with_settings(FIT, &settings)).contains("disagrees with the CPU"));
    desk.refusal(desk.with_settings("check --device cuda", &settings));
}

#[test]
#[ignore = "needs the stand-in"]
fn a_stand_in_card_that_fails_leaves_a_checkpoint_for_the_processor() {
    let desk = Desk::new();
    let line = format!("{FIT} --checkpoint-every 0.000001");
    let output = desk.with_settings(&line, &[("FAILS_AFTER", "4")]).output().unwrap();
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("error: the GPU could not")
    );
    let notes = desk.notes(&(FIT.replace("cuda", "cpu") + " --resume"));
    assert!(notes.contains("Resuming after step 3") && !notes.contains("warning"), "{notes}");
}

#[test]
#[ignore = "needs the stand-in"]
fn a_second_command_on_a_stand_in_card_compiles_nothing() {
    let (desk, cache) = (Desk::new(), tempfile::tempdir().unwrap());
    let succeeds = |folder: &std::path::Path, compiler| {
        desk.with_settings(FIT, &[("NVRTC", compiler)]).env("DKP_CACHE", folder).output().unwrap().status.success()
    };
    assert!(succeeds(cache.path(), "") && succeeds(cache.path(), "a broken one"));
    assert!(!succeeds("".as_ref(), "a broken one"));
    // A file stands where the folder would be made.
    assert!(succeeds(&desk.0.path().join("numbers.csv"), ""));
}

#[test]
#[ignore = "needs the stand-in"]
fn the_largest_published_model_fits_a_stand_in_card_of_80_gb() {
    let desk = Desk::new();
    for precision in ["tf32", "f64"] {
        let line = format!(
            "benchmark step --image-side 32 --columns 3 --rows 256 --inducing 512/1024/2048 --skr --precision {precision} --device cuda"
        );
        // The refusal of a small card gives the plan's size.
        let message = desk.refusal(desk.with_settings(&line, &[("BYTES", "1e9")]));
        let gigabytes: f64 = message.split(' ').find_map(|word| word.parse().ok()).unwrap();
        println!("{precision}: {gigabytes} GB");
        assert!((10.0..80.0).contains(&gigabytes), "{message}");
    }
}

#[test]
#[ignore = "needs the stand-in"]
fn a_step_on_a_stand_in_card_is_one_graph_and_moves_only_its_batch_and_its_objective() {
    let desk = Desk::new();
    let totals = |steps: usize| {
        let line = FIT.replace("--steps 6", &format!("--steps {steps} --batch 20 --plain --no-check --precision f64"));
        assert!(desk.with_settings(&line, &[("LOG", "log")]).output().unwrap().status.success());
        let log = desk.text("log");
        ["graph", "to_card", "to_host"].map(|event| {
            let sizes = log.lines().filter_map(|line| line.strip_prefix(event)?.trim().parse::<usize>().ok());
            sizes.fold((0, 0), |(count, sum), size| (count + 1, sum + size))
        })
    };
    let (before, after) = (totals(5), totals(6));
    let [graphs, to_card, to_host] =
        [0, 1, 2].map(|index| (after[index].0 - before[index].0, after[index].1 - before[index].1));
    assert_eq!((graphs.0, to_host.0), (1, 1));
    // Twenty rows of two inputs, a target and a weight; eight words of header; and a few scalars.
    assert!((8 * (80 + 8)..=8 * (80 + 8 + 4)).contains(&to_card.1), "{to_card:?}");
    assert!(to_host.1 <= 8 * (8 + 8), "{to_host:?}");
}
