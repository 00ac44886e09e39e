//! The command is a front end over `FitOptions`.

use crate::desk::Desk;
use dkp_models::prelude::*;
use serde_json::json;

#[test]
fn flags_and_options_give_the_same_model_file() {
    let desk = Desk::new();
    for (file, flags, options) in [
        ("numbers.csv", "--steps 3", json!({ "steps": 3 })),
        (
            "classes.csv",
            "--model dkm --depth 3 --inducing 8 --strength 2 --skr --epochs 2 --batch 20 --precision f32",
            json!({
                "model": "dkm", "depth": 3, "inducing": 8, "strength": 2, "skr": true,
                "epochs": 2, "batch": 20, "precision": "f32",
            }),
        ),
        (
            "numbers.csv",
            "--plain --width 3 --kernel matern:smoothness=1.5 --posterior gw --likelihood student-t --inducing 5 \
             --steps 9 --samples 3 --learning-rate 0.1 --seed 4",
            json!({
                "plain": true, "width": 3, "kernel": "matern:smoothness=1.5", "posterior": "gw",
                "likelihood": "student-t", "inducing": 5, "steps": 9, "samples": 3, "learning_rate": 0.1, "seed": 4,
            }),
        ),
        ("numbers.csv", "--model gp --full-rank --steps 4", json!({ "model": "gp", "full_rank": true, "steps": 4 })),
    ] {
        desk.ok(&format!("fit {file} --target y {flags} --with-rows -o model.dkp"));
        let table = Table::open(desk.path(file)).unwrap();
        let data = table.dataset(&Columns::targets(["y"])).unwrap();
        let options: FitOptions = serde_json::from_value(options).unwrap();
        assert!(options.fit(&data).unwrap().to_bytes().unwrap() == desk.read("model.dkp"), "{flags}");
    }
}
