//! Model graphs, the likelihoods and the terms of rows, through every command.

use crate::desk::Desk;

const GRAPH: &str = r#"
version = 2
inducing = 8
output = { from = ["all"], kernel = { type = "linear" }, readout = { type = "global-inducing" } }
likelihood = { type = "negative-binomial" }
parameters."trend.lengthscales" = { prior = { type = "gamma", shape = 2, rate = 2 }, inferred = "variational" }

[nodes]
trend = { type = "ard", columns = ["a"] }
season = { type = "periodic", columns = ["day"], period = 7 }
all = { type = "sum", from = ["trend", "season"] }
"#;

/// A desk with a table that has a target of each kind.
fn desk() -> Desk {
    let desk = Desk::new();
    let mut text = "day,a,years,w,count,amount,share,claim,grade\n".to_owned();
    for row in 0..56 {
        let a = f64::from(row * row).sin();
        let amount = if a < -0.9 { "<0.45".to_owned() } else { a.exp().to_string() };
        let grade = ["poor", "fair", "good"][(1.5 * a + 1.5) as usize];
        let (day, years, count) = (format!("2024-{:02}-{:02}", 1 + row / 28, 1 + row % 28), 1 + row % 3, row % 7);
        text +=
            &format!("{day},{a},{years},{},{count},{amount},{},{},{grade}\n", 1 + row % 2, 0.5 + 0.4 * a, a.max(0.0));
    }
    desk.write("t.csv", text);
    desk.write("graph.toml", GRAPH);
    desk
}

fn first_line(text: String) -> String {
    text.lines().next().unwrap().to_owned()
}

/// Runs every command that takes a model on `model.dkp`.
fn use_model(desk: &Desk) {
    assert!(desk.json("evaluate model.dkp t.csv --json")["test_ll"].is_f64());
    for command in
        ["predict model.dkp t.csv --gradients", "predict model.dkp t.csv --latent", "sample model.dkp t.csv --draws 2"]
    {
        let text = desk.ok(command);
        let widths = Vec::from_iter(text.lines().map(|line| line.split(',').count()));
        assert!(widths == [widths[0]; 57] && !text.contains("NaN") && !text.contains("inf"), "{command}: {text}");
    }
    desk.write("few.csv", String::from_iter(desk.text("t.csv").split_inclusive('\n').take(13)));
    desk.ok("report model.dkp few.csv");
    desk.ok("fit t.csv --from model.dkp --steps 2 -o refitted.dkp");
    assert!(!desk.ok("inspect model.dkp --json").contains("dkp."));
}

#[test]
fn a_graph_reads_its_own_columns_and_gives_its_components() {
    let desk = desk();
    desk.ok("fit t.csv --target count --exposure years --spec graph.toml --steps 5 -o model.dkp");
    use_model(&desk);
    assert!(desk.ok("spec model.dkp").starts_with(&desk.ok("spec --spec graph.toml")));
    assert!(desk.ok("spec model.dkp --dot").starts_with("digraph"));

    desk.write("new.csv", "day,a\n2025-01-01,0.5\n2025-01-08,-1\n");
    let season = desk.ok("predict model.dkp new.csv --component season");
    assert_eq!(first_line(season.clone()), "mean,sd,lower,upper");
    let means = &desk.columns("predict model.dkp new.csv --component season")["mean"];
    assert!((means[0] - means[1]).abs() < 1e-6, "{season}");
    desk.fails("predict model.dkp new.csv --component seasons", "did you mean `season`?");
    desk.fails("predict model.dkp new.csv", "`years`");
    desk.fails("fit t.csv --target count --ignore a,amount --spec graph.toml -o other.dkp", "node `trend`");
    desk.write("undated.csv", "a,y\n0.5,1\n0.7,2\n");
    desk.fails(
        "fit undated.csv --target y --spec graph.toml -o other.dkp",
        "node `season`: there is no input column `day`",
    );

    let comparison =
        desk.json("compare t.csv --target count --exposure years --spec graph.toml --steps 2 --folds 2 --json");
    assert!(comparison["models"][2]["test_ll"]["mean"].is_f64());
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_each_likelihood_goes_through_every_command() {
    let desk = desk();
    for (flags, header) in [
        ("--target amount --likelihood log-normal --weights w", "mean,sd,lower,upper"),
        ("--target amount --likelihood gamma", "mean,sd,lower,upper"),
        ("--target amount --offset years", "mean,sd,lower,upper"),
        ("--target share --likelihood beta", "mean,sd,lower,upper"),
        ("--target claim --likelihood hurdle", "mean,sd,lower,upper"),
        ("--target grade --likelihood ordinal --levels poor,fair,good", "label,p_poor,p_fair,p_good"),
        ("--target years --likelihood ordinal", "label,p_1,p_2,p_3"),
    ] {
        desk.ok(&format!("fit t.csv {flags} --features a --model gp --inducing 5 --steps 3 -o model.dkp"));
        assert_eq!(first_line(desk.ok("predict model.dkp t.csv")), header);
        use_model(&desk);
    }
    desk.fails("fit t.csv --target grade --features a --likelihood ordinal -o model.dkp", "--levels poor,fair,good");
    desk.fails(
        "fit t.csv --target grade --features a --levels poor,good -o model.dkp",
        "`fair` is not among the levels",
    );
    desk.fails("fit t.csv --target grade --likelihood gamma --levels a,b -o model.dkp", "--levels goes only with");
    desk.fails("fit t.csv --target claim --features a --likelihood gamma -o model.dkp", "use the `hurdle` likelihood");
}
