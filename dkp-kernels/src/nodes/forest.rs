//! Features from decision trees, which follow sharp rules.

use dkp_core::{ChosenColumns, Constraint, Context, Gram, ModelNode, Var};

const MOST_TREES: usize = 20_000;
const MOST_LEVELS: usize = 10;
const MOST_FUNCTIONS: usize = 10;

dkp_core::settings! {
    /// G = F Fᵀ, where a row's features F are the sum of the values of the leaves that it reaches, with one feature for each latent
    /// function. The inducing points are the unit vectors.
    ///
    /// With several bags, the trees belong to them in turn. G then also has the jackknife's covariance of the first feature, from how the bags differ,
    /// which no inducing point explains.
    ///
    /// Each level of a tree asks all rows the same question: whether one input is above a threshold. The answers, from the first level's, are
    /// the binary digits of the leaf, from the lowest. The parameters `inputs` and `thresholds` have a row for each tree and a column for each
    /// level, and `leaves` has the leaves of each tree in turn. The questions have no gradient, so an engine such as `boosting` must
    /// choose them. Columns of codes are not asked about.
    pub struct Forest {
        /// Sets the number of trees.
        trees: usize = 1_000,
        /// Sets the questions in each.
        levels: usize = 6,
        /// Sets the features for each target or class.
        functions: usize = 1,
        /// Sets the number of bags.
        bags: usize = 1,
    }
}

#[typetag::serde(name = "dkp.forest")]
impl ModelNode for Forest {
    fn columns(&self) -> Option<&[String]> {
        Some(&[])
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let (trees, levels) = (cx.size("trees", self.trees, MOST_TREES), cx.size("levels", self.levels, MOST_LEVELS));
        let only_codes = columns.code_indices().next().filter(|_| columns.inputs().is_empty());
        let (values, width) = (
            only_codes.map_or_else(|| columns.values(), |codes| codes * 0.0).t(),
            cx.signature().targets() * cx.size("functions", self.functions, MOST_FUNCTIONS),
        );
        let zeros = |name: &str, shape: (usize, usize)| cx.parameter(name, Constraint::Real, Var::full(shape, 0.0));
        let (inputs, thresholds) = (zeros("inputs", (trees, levels)), zeros("thresholds", (trees, levels)));

        // A row for each tree, and a column for each data row.
        let mut leaf = Var::from_fn((trees, 1), |tree, _| (tree << levels) as f64);
        for level in 0..levels {
            let asked = values.gather(inputs.columns(level..level + 1));
            leaf += thresholds.columns(level..level + 1).less_than(asked) * f64::from(1 << level);
        }
        let rows = values.cols();
        let reached = zeros("leaves", (trees << levels, width)).gather(leaf.reshape((trees * rows, 1)));
        let reached = reached.reshape((trees, rows * width));
        let features = reached.column_sums().reshape((rows, width));

        let bags = cx.size("bags", self.bags, trees);
        let of_bags =
            Var::from_fn((bags, trees), |bag, tree| f64::from(tree % bags == bag)).dot(reached.columns(0..rows));
        let apart = (of_bags.t() * bags as f64 - features.columns(0..1)) * (1.0 - 1.0 / bags as f64).sqrt();
        Gram::from_features(Var::identity(width), features, cx)
            .add_to_rows(apart.square().row_sums(), cx.is_joint().then(|| apart.dot(apart.t())))
    }

    fn has_own_points(&self) -> bool {
        true
    }

    fn takes_codes(&self) -> bool {
        true
    }
}
