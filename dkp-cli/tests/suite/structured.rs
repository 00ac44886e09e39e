//! Images and graphs.

use crate::desk::Desk;

#[test]
fn images_are_fitted_scored_and_predicted() {
    let desk = Desk::new();
    let shade = |image: u32, y: u32, x: u32| ([y, x][image as usize % 2] % 2 * 150 + (image * 7 + y * x) % 60) as u8;
    for image in 0..40 {
        let folder = desk.path("photos").join(["across", "down"][image as usize % 2]);
        std::fs::create_dir_all(&folder).unwrap();
        image::GrayImage::from_fn(8, 8, |x, y| [shade(image, y, x)].into())
            .save(folder.join(format!("{image:02}.png")))
            .unwrap();
    }
    let notes = desk.notes(
        "fit photos --depth 8 --inducing 4/4/6 --crop 1 --flip --batch 2 --no-check --epochs 8 --learning-rate 0.02 -o model.dkp",
    );
    assert!(
        notes.contains("40 image(s) of 8×8, with 1 channel(s), in 2 classes") && notes.contains("Epoch 8:"),
        "{notes}"
    );
    assert!(desk.json("evaluate model.dkp photos --json")["accuracy"].as_f64().unwrap() > 0.9);
    let predictions = desk.ok("predict model.dkp photos/down");
    assert!(
        predictions.starts_with("label,p_across,p_down,file\ndown,") && predictions.ends_with(",39.png\n"),
        "{predictions}"
    );
    desk.ok("report model.dkp photos");

    let pixels = (0..2 * 64).map(|at| shade(at / 64, at / 8 % 8, at % 8));
    desk.write("images", Vec::from_iter([0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 8, 0, 0, 0, 8].into_iter().chain(pixels)));
    desk.write("labels", [0, 0, 8, 1, 0, 0, 0, 2, 0, 1]);
    assert!(predictions.contains(desk.ok("predict model.dkp images").lines().last().unwrap()));
    desk.ok("fit images --labels labels --depth 8 --inducing 2 --strength inf --no-whitening --steps 1 -o fixed.dkp");
    assert!(!desk.ok("spec fixed.dkp").contains("hidden"));
    desk.ok("fit images --labels labels --depth 8 --inducing 2 --posterior gaussian-dkm --steps 1 -o named.dkp");
    desk.fails("fit numbers.csv --target y --posterior gaussian-dkm -o model.dkp", "`wishart` prior");
    desk.fails("fit images -o model.dkp", "--labels");
    desk.fails("predict model.dkp numbers.csv", "takes images");
    desk.fails("fit numbers.csv --target y --inducing 4/4/6 -o model.dkp", "no stages");
}

#[test]
fn a_graph_is_trained_on_its_training_nodes_alone() {
    let desk = Desk::new();
    let nodes = |test_label: &dyn Fn(usize) -> usize| {
        let node = |node: usize| {
            let (split, label) =
                if node < 8 { ("train", node % 2) } else { (["test", "validation"][node / 50], test_label(node)) };
            format!(
                "n{node},{split},c{label},{},{}\n",
                (node % 2) as f64 + ((node * node) as f64).sin(),
                (node as f64).cos()
            )
        };
        format!("id,split,label,a,b\n{}lonely,,,0,0\n", (0..60).map(node).collect::<String>())
    };
    desk.write("nodes.csv", nodes(&|node| node % 2));
    desk.write("scrambled.csv", nodes(&|node| node / 2 % 2));
    desk.write(
        "edges.csv",
        (0..60).flat_map(|node| [2, 10].map(|jump| format!("n{node},n{}\n", (node + jump) % 60))).collect::<String>(),
    );
    let graph = "--edges edges.csv --id id --split-column split";
    let notes = desk.notes(&format!("fit nodes.csv --target label {graph} --steps 30 -o model.dkp"));
    desk.ok(&format!("fit scrambled.csv --target label {graph} --steps 30 -o scrambled.dkp"));
    assert!(
        notes.contains("120 edges, and 8 nodes") && desk.read("model.dkp") == desk.read("scrambled.dkp"),
        "{notes}"
    );
    let scores = desk.json(&format!("evaluate model.dkp nodes.csv {graph} --json"));
    assert!(scores["rows"] == 42 && scores["accuracy"] == 1.0, "{scores}");
    assert_eq!(desk.json(&format!("evaluate model.dkp nodes.csv {graph} --split validation --json"))["rows"], 10);
    assert!(desk.ok(&format!("predict model.dkp nodes.csv {graph} --keep id")).ends_with(",lonely\n"));
    desk.ok(&format!("report model.dkp nodes.csv {graph}"));
    desk.ok(&format!("fit nodes.csv --target label {graph} --posterior gaussian-dkm --steps 1 -o named.dkp"));
    desk.fails("predict model.dkp nodes.csv", "--edges");
    desk.write("edges.csv", "n1,n2\nn1,ghost\n");
    desk.fails(&format!("predict model.dkp nodes.csv {graph}"), "line 2: no node has the id `ghost`");
}
