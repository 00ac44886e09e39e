//! `dkp fit --mpi`, under a real `mpirun`.

#[allow(dead_code)]
#[path = "suite/desk.rs"]
mod desk;

use desk::Desk;
use std::process::{Command, Output};

/// Runs one rank for each command line.
fn mpirun(desk: &Desk, lines: &[&str]) -> Output {
    let mut command = Command::new("mpirun");
    for (rank, line) in lines.iter().enumerate() {
        command.args((rank > 0).then_some(":")).args(["-n", "1", env!("CARGO_BIN_EXE_dkp")]);
        command.args(line.split_whitespace()).arg("--mpi");
    }
    command.current_dir(desk.0.path()).output().unwrap()
}

#[test]
fn one_two_and_three_ranks_predict_alike() {
    let desk = Desk::new();
    let pixels = (0..40 * 64_u32).map(|at| ([at / 8, at][at as usize / 64 % 2] % 2 * 150 + at * at % 61) as u8);
    desk.write("images", Vec::from_iter([0, 0, 8, 3, 0, 0, 0, 40, 0, 0, 0, 8, 0, 0, 0, 8].into_iter().chain(pixels)));
    desk.write("labels", Vec::from_iter([0, 0, 8, 1, 0, 0, 0, 40].into_iter().chain((0..40).map(|image| image % 2))));
    let text =
        |row: usize| String::from_iter((0..30 + row % 40).map(|at| ['A', 'C', 'G'][at * at * (row + 1) / 7 % 3]));
    let row = |row: usize| format!("{},{}\n", text(row), text(row).matches("GA").count());
    desk.write_rows("dna.csv", "dna,y", (0..128).map(row));

    for (data, flags) in [
        ("numbers.csv", "--target y --model dwp --depth 3 --inducing 10 --samples 5"),
        // At the usual rate this fit is chaotic: even on one process, the rate's last bit moves its predictions by 5e-7.
        ("images", "--labels labels --depth 8 --inducing 4/4/6 --crop 1 --flip --batch 24 --learning-rate 0.005"),
        ("dna.csv", "--target y --sequence dna --inducing 6"),
    ] {
        let line = format!("fit {data} {flags} --steps 50 --precision f64 -o model.dkp");
        desk.ok(&line);
        let alone = desk.columns(&format!("predict model.dkp {data}"));
        for count in 1..=3 {
            std::fs::remove_file(desk.path("model.dkp")).unwrap();
            let Output { status, stderr, .. } = mpirun(&desk, &vec![&*line; count]);
            let notes = String::from_utf8_lossy(&stderr);
            assert!(status.success() && notes.matches("Saved model.dkp").count() == 1, "{notes}");
            for (name, column) in desk.columns(&format!("predict model.dkp {data}")) {
                let agree = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-6 || a.is_nan() && b.is_nan();
                assert!(column.iter().zip(&alone[&name]).all(agree), "{name} of {data}, on {count} rank(s)");
            }
        }
    }
}

#[test]
fn a_fault_on_one_rank_gives_one_message() {
    let (desk, usual) = (Desk::new(), "fit numbers.csv --target y --model dwp --steps 5 -o model.dkp");
    for (first, second, words) in [
        (usual, &*format!("{usual} --seed 1"), "rank 1: it differs from rank 0 in its options"),
        (usual, &usual.replace("numbers", "absent"), "rank 1: cannot read absent.csv"),
        (&usual.replace("model.dkp", "absent/model.dkp"), usual, "rank 0: cannot write"),
    ] {
        let Output { status, stderr, .. } = mpirun(&desk, &[first, second]);
        let notes = String::from_utf8_lossy(&stderr);
        assert!(status.code() == Some(1) && notes.matches("error:").count() == 1 && notes.contains(words), "{notes}");
        assert!(!desk.path("model.dkp").exists());
    }
}
