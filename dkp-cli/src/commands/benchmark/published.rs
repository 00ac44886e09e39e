//! The figures of Ober, Anson, Milsom and Aitchison (UAI 2023) that our results stand beside.

/// The set, the depth and the posterior, with the mean ELBO, test log-likelihood and RMSE over 20 splits (protein 5).
const QUOTED: [(&str, usize, &str, [f64; 3]); 21] = [
    ("boston", 2, "ab-gw", [-0.32, -2.37, 2.59]),
    ("boston", 5, "ab-gw", [-0.36, -2.38, 2.81]),
    ("concrete", 2, "ab-gw", [-0.39, -3.08, 5.30]),
    ("concrete", 5, "ab-gw", [-0.45, -3.08, 5.24]),
    ("energy", 2, "ab-gw", [1.46, -0.70, 0.48]),
    ("energy", 5, "ab-gw", [1.41, -0.70, 0.48]),
    ("kin8nm", 2, "ab-gw", [-0.14, 1.36, 0.06]),
    ("kin8nm", 5, "ab-gw", [-0.11, 1.41, 0.06]),
    ("naval", 2, "ab-gw", [3.84, 8.18, 0.00]),
    ("naval", 5, "ab-gw", [3.63, 8.10, 0.00]),
    ("power", 2, "ab-gw", [0.04, -2.76, 3.81]),
    ("power", 5, "ab-gw", [0.03, -2.76, 3.80]),
    ("protein", 2, "ab-gw", [-1.06, -2.81, 4.05]),
    ("protein", 5, "ab-gw", [-1.00, -2.70, 3.70]),
    ("wine", 2, "ab-gw", [-1.18, -0.96, 0.63]),
    ("wine", 5, "ab-gw", [-1.19, -0.96, 0.63]),
    ("yacht", 2, "ab-gw", [2.07, -0.08, 0.33]),
    ("yacht", 5, "dgp", [1.46, -0.73, 0.57]),
    ("yacht", 5, "gw", [1.59, -0.58, 0.50]),
    ("yacht", 5, "a-gw", [1.79, -0.22, 0.37]),
    ("yacht", 5, "ab-gw", [1.79, -0.18, 0.38]),
];

pub fn published(set: &str, depth: usize, posterior: &str) -> Option<[f64; 3]> {
    QUOTED.iter().find(|row| (row.0, row.1, row.2) == (set, depth, posterior)).map(|row| row.3)
}
